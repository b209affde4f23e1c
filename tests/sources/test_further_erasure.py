"""What is forgotten or excluded stays out, however a harness spells and repeats it."""

import json
import re
import shutil
from base64 import b64decode

import pytest
import zstandard

from pondpool.config import load_config
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.forget import ForgetRequest, carry_out, plan
from pondpool.engine.upkeep.restore import restore
from tests.sources import homes
from tests.store.histories import archive_rows, traces
from tests.support.recall import LocalRecall

TITLED = {"name": homes.PROMPT, "createdAt": homes.MS}


def forget(config, **request):
    carry_out(config, plan(config, ForgetRequest(**request)))


def held(config, *pieces):
    """The pieces that our files hold, in Base64 too."""
    frames = archive_rows(config, "SELECT data FROM block")
    data = b"".join(zstandard.decompress(frame) for (frame,) in frames)
    steps = b"".join(map(b64decode, re.findall(rb'"base64":"(.*?)"', data)))
    return [piece for piece in pieces if traces(config, piece) or piece.encode() in steps]


def message_with(recall, word):
    [(message,)] = recall.rows(
        f"SELECT message_id FROM messages WHERE instr(search_text, '{word}')"
    )
    return message


@pytest.mark.parametrize("harness", homes.WRITERS)
def test_forgotten_text_leaves_no_piece_and_does_not_come_back(home, harness):
    path, recall = homes.imported(home, harness)
    config = recall.config
    forget(config, matching=homes.THOUGHT)
    assert held(config, "rush") == []
    if harness != "vscode-copilot":  # where one record holds the prompt and all its answer
        forget(config, message=message_with(recall, "otter"))
        assert held(config, "otter") == []
    if harness not in ("vscode-copilot", "aider", "claude-ai-export"):
        forget(config, message=message_with(recall, "salmon"))
    assert held(config, "otter", "lmon") == []
    shutil.rmtree(config.places.data)
    homes.take(config, path)
    assert held(config, "rush", "otter", "lmon") == []


def test_a_log_of_changes_takes_in_nothing_more_once_it_has_lost_a_message(home, tmp_path):
    path, recall = homes.imported(home, "vscode-copilot")
    forget(recall.config, message=message_with(recall, "salmon"))
    later = {"requestId": "r2", "timestamp": homes.MS + 1, "message": {"text": "Again, plover"}}
    with path.open("a") as log:
        print(json.dumps({"kind": 1, "k": ["requests", 0, "x"], "v": "lmon"}), file=log)
        print(json.dumps({"kind": 2, "k": ["requests"], "v": [later]}), file=log)
    recall.sync()
    assert held(recall.config, "lmon", "plover") == ["plover"]
    restored = restore(recall.config, homes.ID, tmp_path / "back")
    assert [each.rpartition("/")[2] for each in restored.missing] == [
        f"{path.name}: erased by `forget`"
    ]
    assert not any("chatSessions" in each for each in restored.files)


def test_what_the_screen_showed_goes_with_a_message_but_its_tokens_stay(home, config):
    shown = homes.roo_code(home).with_name("ui_messages.json")
    output = {"ts": homes.MS + 1, "say": "command_output", "text": "$ ls\nno such\nferret"}
    homes.put(shown, [*json.loads(shown.read_text()), output])
    recall = LocalRecall(config)
    [(result,)] = recall.rows("SELECT message_id FROM messages WHERE role = 'tool'")
    forget(config, message=result)
    assert held(config, "ferret") == []
    assert recall.rows("SELECT sum(input_tokens) FROM messages") == [(100,)]


def test_the_export_itself_is_named_as_staying(home):
    _, recall = homes.imported(home, "chatgpt-export")
    remains = plan(recall.config, ForgetRequest(session=homes.ID)).remains
    assert [(each.kind, each.name) for each in remains] == [("source", "chatgpt-export")]


def cursor_cli(home, *texts):
    blobs = [{"id": text, "data": {"role": "user", "content": text}} for text in texts]
    meta = [{"key": "0", "value": json.dumps(TITLED).encode().hex()}]
    homes.tables(home / f".cursor/chats/1/{homes.ID}/store.db", blobs=blobs, meta=meta)


def test_messages_keep_their_date_when_the_title_beside_it_goes(home, config):
    cursor_cli(home, homes.PROMPT, "And again")
    recall = LocalRecall(config)
    forget(config, matching="otter")
    assert held(config, "otter") == []
    assert recall.rows("SELECT substr(timestamp, 1, 10) FROM messages") == [("2026-03-02",)]


def test_an_excluded_project_stays_out_of_every_harness(home):
    placeless = {"letta-code", "chatgpt-export", "claude-ai-export", "aider", "nanoclaw"}
    for harness in homes.WRITERS.keys() - placeless:
        homes.WRITERS[harness](home)
    cursor_cli(home, f"<user_info>\nWorkspace Path: {homes.CWD}\n</user_info>", homes.PROMPT)
    gone = home / f".cursor/projects/srv-kiln-api/agent-transcripts/{homes.ID}.jsonl"
    homes.lines(gone, {"role": "user", "content": homes.PROMPT})
    copy = f".gemini/antigravity-cli/brain/{homes.ID}/.system_generated/logs/transcript.jsonl"
    homes.lines(home / copy, {"type": "USER_INPUT", "content": homes.PROMPT})
    config = load_config({"archive": {"exclude_projects": [homes.CWD]}})
    assert sync(config).problems == ()
    assert archive_rows(config, "SELECT harness FROM session") == []
    assert sync(load_config()).sessions == len(homes.WRITERS) - len(placeless)
