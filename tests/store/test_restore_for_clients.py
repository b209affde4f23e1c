"""`restore` gives each client what it needs to resume: ancestors, subagents, a file to import."""

import json
import shutil

import pytest

from pondpool.engine.sync import sync
from pondpool.engine.upkeep.restore import restore
from tests.sources.opencode_store import Store
from tests.store.histories import traces, uid
from tests.store.sides import forget, hits, log, tree
from tests.support.history import copy_data


def rollout(home, session, text, *, segment=None, **meta):
    name = (
        f"rollout-2026-03-02T09-00-00-{uid(session)}{f'_{uid(segment)}' if segment else ''}.jsonl"
    )
    said = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    entries = [
        {"type": "session_meta", "payload": {"id": uid(session), "cwd": "/work/app", **meta}},
        {"type": "response_item", "timestamp": "2026-03-02T09:00:00Z", "payload": said},
    ]
    path = home / ".codex" / "sessions" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return f"sessions/{name}"


def based_on(name):
    return {"history_base": {"thread_id": uid(name), "end_ordinal_exclusive": 2}}


def test_a_codex_fork_comes_with_its_ancestors_and_subagents_alone(config, home, tmp_path):
    def spawned_by(name):
        return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": uid(name)}}}}

    needed = {
        rollout(home, "root", "one", **based_on("lost")),
        rollout(home, "middle", "two", **based_on("root")),
        rollout(home, "middle", "three", segment="retry", **based_on("middle")),
        rollout(home, "fork", "four", **based_on("retry")),
        rollout(home, "helper", "five", **spawned_by("fork")),
    }
    rollout(home, "sibling", "six", **based_on("root"))
    rollout(home, "uncle", "seven", **spawned_by("root"))
    sync(config)
    restored = restore(config, uid("fork"), tmp_path / "out")
    assert tree(tmp_path / "out").keys() == needed
    assert [uid("lost") in gap for gap in restored.missing] == [True]


@pytest.fixture
def opencode(home):
    root = home / ".local/share/opencode"
    (root / "tool-output").mkdir(parents=True)
    (root / "tool-output" / "tool_1").write_text(log("ash"))
    (root / "tool-output" / "tool_2").write_text("otherword")
    store, path = Store(root), "/home/ines/.local/share/opencode/tool-output/tool_1"
    state = {
        "status": "completed",
        "output": f"Full output saved to: {path}\n\n{log('ash')[-80:]}",
        "metadata": {"outputPath": path},
    }
    quoted = json.dumps({"outputPath": path.replace("tool_1", "tool_2")})
    store.put("m1", "user", {"type": "text", "text": f"What is {quoted}?"})
    store.put("m2", "assistant", {"type": "tool", "tool": "bash", "state": state}, at=1)
    store.put("m3", "user", {"type": "text", "text": "undone"}, at=2)
    return store


def test_opencodes_output_belongs_to_the_session_that_made_it(opencode, config):
    assert hits(config, "ashhead") == hits(config, "ashtail") == [("s1", "tool")]
    assert not traces(config, "otherword")
    forget(config, session="s1")
    assert not traces(config, "ashhead")


def test_opencode_gets_a_file_to_import_with_the_messages_as_they_now_are(
    opencode, config, tmp_path
):
    sync(config)
    opencode.run("DELETE FROM message WHERE id = 'm3'")
    sync(config)
    restored = restore(config, "s1", tmp_path / "out")
    files = tree(tmp_path / "out")
    assert files.keys() == {"s1.jsonl", "s1.json", "tool-output/tool_1"}
    assert restored.commands == (("opencode", "import", str(tmp_path / "out" / "s1.json")),)
    export = json.loads(files["s1.json"])
    assert (export["info"]["title"], export["info"]["directory"]) == ("Firing", "/srv/kiln")
    assert [message["info"]["id"] for message in export["messages"]] == ["m1", "m2"]
    assert export["messages"][1]["parts"][0]["messageID"] == "m2"


def test_a_session_that_opencode_2_went_on_with_is_all_in_its_form(opencode, config, tmp_path):
    opencode.run(
        "CREATE TABLE session_v2 AS SELECT * FROM session;"
        "CREATE TABLE session_message (id, session_id, type, seq, data);"
        "INSERT INTO session_message VALUES ('m4', 's1', 'assistant', 1, ?)",
        json.dumps({"time": {"created": 5}, "content": [{"type": "text", "text": "new"}]}),
    )
    sync(config)
    assert restore(config, "s1", tmp_path).commands[0][:3] == ("opencode", "session", "import")
    messages = json.loads((tmp_path / "s1.json").read_text())["messages"]
    assert [message["type"] for message in messages] == ["user", "assistant"] * 2
    assert messages[1]["content"][0]["state"]["status"] == "completed"
    assert messages[3]["time"] == {"created": 5, "completed": 5}


@pytest.mark.parametrize(
    ("client", "root"), [("claude-code-2.1.358", ".claude"), ("codex-0.177.3", ".codex")]
)
def test_what_a_real_client_wrote_comes_back_whole(client, root, shared, config, home, tmp_path):
    copy_data(shared / "clients" / client / "home", home)
    expected = json.loads((shared / "clients" / client / "expected.json").read_text())
    for word, planted in expected["words"].items():
        if any("history" in file or "tool-results" in file for file in planted["files"]):
            assert len(hits(config, word)) == 1, word
    before = tree(home / root)
    shutil.rmtree(home / root)
    for session in (expected["session"], expected["fork"]):
        assert not restore(config, session, home / root).missing
    after = tree(home / root)
    assert after.items() <= before.items()
    assert {name for name in before if expected["session"] in name} <= after.keys()
