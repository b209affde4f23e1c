"""Each of the further harnesses is a full member: found, told apart, restored and erased."""

import random
from contextlib import closing

import apsw
import pytest

from pondpool.contract.scope import NO_CHATS
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.restore import restore
from pondpool.registry import HARNESSES
from tests.sources import homes
from tests.sources.homes import imported
from tests.sources.invariants import ODD_VALUES, changed, check, places
from tests.sources.reading import lines
from tests.store.histories import traces

FILE_BORN = sorted(
    set(homes.WRITERS)
    - {"cursor", "hermes", "agy", "devin", "goose", "chatgpt-export", "claude-ai-export"}
)
NO_TOKENS = ("letta-code", "chatgpt-export", "claude-ai-export")
NO_FILES = ("hermes", "chatgpt-export")
NO_FAILURES = ("aider", "vscode-copilot")
NO_FOLDER = (*NO_TOKENS, "aider", "nanoclaw")
CHATS = ("hermes", "nanoclaw", "chatgpt-export", "claude-ai-export")

every_harness = pytest.mark.parametrize("harness", homes.WRITERS)


def roles_saying(recall, word):
    sql = f"SELECT role FROM messages WHERE instr(search_text, '{word}')"
    return [role for (role,) in recall.rows(sql)]


def test_every_harness_has_a_sample():
    assert set(HARNESSES) - set(homes.WRITERS) == {
        "openclaw",
        "claude-code",
        "codex",
        "pi",
        "opencode",
    }


@every_harness
def test_each_thing_is_there_once_in_its_role(home, harness):
    _, recall = imported(home, harness)
    [(source, project)] = recall.rows("SELECT source_agent, project FROM sessions")
    assert source == harness
    assert project == homes.CWD or harness in NO_FOLDER
    spoken = {word: roles_saying(recall, word) for word in ("otter", "salmon", "badger", "thrush")}
    assert spoken == {"otter": ["user"], "salmon": ["assistant"], "badger": [], "thrush": []}
    assert recall.rows("SELECT search_text FROM messages WHERE role = 'user' AND search_text > ''")[
        0
    ][0].startswith(homes.PROMPT)
    assert recall.rows("SELECT DISTINCT substr(timestamp, 1, 10) FROM messages") == [
        ("2026-03-02",)
    ]
    kinds = "SELECT type, is_failure FROM parts WHERE instr(variant_data, '{}')"
    assert [kind for kind, _ in recall.rows(kinds.format("thrush"))] == ["reasoning"]
    assert not recall.call("pond_search", {"query": "badger"}).answer.groups
    if harness not in NO_FAILURES:
        assert recall.rows(kinds.format("ferret")) == [("tool_result", 1)]
    if harness not in NO_FILES:
        assert [path[-8:] for (path,) in recall.rows("SELECT path FROM files")] == ["made.txt"]
    tokens = recall.rows("SELECT sum(input_tokens), sum(output_tokens) FROM messages")
    assert tokens == ([(None, None)] if harness in NO_TOKENS else [(100, 7)])


@every_harness
def test_no_credential_is_read_and_a_second_sync_adds_nothing(home, harness):
    _, recall = imported(home, harness)
    assert traces(recall.config, "otter")
    assert traces(recall.config, homes.SECRET) == []
    assert sync(recall.config).records == 0


@pytest.mark.parametrize("harness", FILE_BORN)
def test_a_file_restores_to_the_same_bytes(home, tmp_path, harness):
    path, recall = imported(home, harness)
    written = path.read_bytes()
    path.unlink()
    sync(recall.config)
    [(session,)] = recall.rows("SELECT session_id FROM sessions")
    restore(recall.config, session, tmp_path / "back", all_generations=False)
    [back] = (
        each
        for each in (tmp_path / "back").rglob(path.name)
        if each.parent.name != "back" or harness == "aider"
    )
    assert back.read_bytes() == written
    assert path.as_posix().endswith(back.relative_to(tmp_path / "back").as_posix())


@pytest.mark.parametrize("harness", CHATS)
def test_personal_chats_are_kept_from_coding_agents(home, harness):
    _, recall = imported(home, harness)
    assert recall.call("pond_search", {"query": "otter"}).answer.groups
    assert not recall.call("pond_search", {"query": "otter"}, base=NO_CHATS).answer.groups


@every_harness
def test_any_value_anywhere_is_read_or_reported(home, harness):
    dice = random.Random(1)
    for stream, entries in homes.records(home, harness).items():
        for place in places(entries):
            for value in dice.sample(ODD_VALUES, 2):
                check(harness, lines(changed(entries, place, value)), stream)


@pytest.mark.parametrize("harness", ["cursor", "hermes", "agy", "devin", "goose"])
def test_an_unknown_schema_is_reported_and_holds_nothing_up(home, config, harness):
    with closing(apsw.Connection(str(homes.WRITERS[harness](home)))) as db:
        for table, column in db.execute(
            "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
        ).fetchall():
            db.execute(f"ALTER TABLE {table} RENAME {column} TO new_{column}")
    homes.letta_code(home)
    report = sync(config)
    assert ["unknown database schema" in problem.message for problem in report.problems] == [True]
    assert report.sessions == 1
