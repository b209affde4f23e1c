import json

import pytest

from tests.sources.opencode_store import Store
from tests.sources.reading import parse, read, snapshot, totals
from tests.sources.samples import opencode_message, text, tool

TOKENS = {"input": 100, "output": 5, "reasoning": 2, "cache": {"read": 30, "write": 7}}


@pytest.fixture
def store(home):
    return Store(home)


def test_messages_go_by_their_own_time_and_parts_by_id(store):
    store.put("a", "assistant", text("First,"), text("second."), at=5)
    store.put("b", "user", text("Count"))
    before = snapshot(store.root)
    assert b"hunter2" not in b"".join(store.sync())
    assert store.seen.texts() == ["Count", "First,", "second."]
    assert (store.seen.facts.title, store.seen.facts.project) == ("Firing", "/srv/kiln")
    assert store.sync() == []
    assert snapshot(store.root) == before


def test_a_row_that_changes_is_recorded_again_and_replaces_its_message(store):
    store.put("a", "user", text("Count"))
    store.put("b", "assistant", text("One"))
    store.sync()
    store.put("b", "assistant", text("One, two"))
    assert len(store.sync()) == 1
    assert store.seen.texts() == ["Count", "One, two"]


def test_a_running_tools_output_is_not_recorded_line_by_line(store):
    store.put("a", "assistant", tool("bash", "running", {}, metadata={"output": "1"}))
    store.sync()
    store.put("a", "assistant", tool("bash", "running", {}, metadata={"output": "12"}))
    assert store.sync() == []
    store.put("a", "assistant", tool("bash", "completed", {}, output="123"))
    store.sync()
    assert store.seen.texts("tool_result", "tool") == ["123"]


def test_a_revert_can_be_undone_and_what_it_deletes_stays_as_rewound(store):
    revert = "UPDATE session SET revert = ?"
    for message_id in "abc":
        store.put(message_id, "user", text(message_id))
    for marker, abandoned in [("b", ["b", "c"]), (None, []), ("c", ["c"])]:
        store.run(revert, marker and json.dumps({"messageID": marker}))
        store.sync()
        assert store.seen.abandoned() == abandoned
    store.run(f"DELETE FROM message WHERE id = 'c'; {revert}", None)
    store.put("d", "user", text("d"))
    store.sync()
    assert (store.seen.texts(), store.seen.abandoned()) == (["a", "b", "c", "d"], ["c"])


def test_a_session_that_is_emptied_is_not_rewound(store):
    store.put("a", "user", text("Kept"))
    store.sync()
    store.run("DELETE FROM part; DELETE FROM message")
    assert store.sync() == []


def test_a_broken_part_is_counted_and_the_rest_of_its_message_read(store):
    store.put("a", "user", text("Kept"), text("Lost"))
    store.run("UPDATE part SET data = CAST(x'7bff' AS TEXT) WHERE id = 'a-p1'")
    store.sync()
    assert (store.seen.texts(), [reason[:14] for reason in store.seen.broken]) == (
        ["Kept"],
        ["a-p1: not JSON"],
    )


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE part RENAME TO piece",
        "CREATE TABLE session_message AS SELECT 's1' AS session_id, 'user' AS type",
    ],
)
def test_an_unknown_schema_is_reported_loudly(store, change):
    store.run(change)
    problems = []
    read("opencode", store.root, problems)
    assert ["unknown database schema" in problem.message for problem in problems] == [True]


def test_the_tree_is_read_too_and_the_database_wins(store):
    store.put("m1", "user", text("From the database"))
    files = {
        "session/p/s1.json": {"directory": "/srv/kiln"},
        "session/p/s2.json": {"directory": "/srv/old", "parentID": "s1", "share": {"secret": "x"}},
        "message/s1/m1.json": {"role": "user"},
        "message/s2/m2.json": {"role": "user"},
        "message/s3/m3.json": {"role": "user"},
        "part/m1/p1.json": text("From the tree"),
        "part/m2/p2.json": text("Never moved"),
        "part/m3/p3.json": text("No session file"),
    }
    for file, content in files.items():
        (store.root / "storage" / file).parent.mkdir(parents=True, exist_ok=True)
        (store.root / "storage" / file).write_text(json.dumps(content, indent=2))
    found = read("opencode", store.root)
    assert {key: one.texts() for key, one in found.items()} == {
        "s1": ["From the database"],
        "s2": ["Never moved"],
        "s3": ["No session file"],
    }
    assert (found["s2"].facts.source_agent, found["s2"].facts.project) == (
        "opencode/subagent",
        "/srv/old",
    )


@pytest.mark.parametrize(("total", "output"), [(None, 7), (144, 7), (142, 5)])
def test_output_includes_reasoning_once(total, output):
    step = {"type": "step-finish", "tokens": TOKENS}
    message = opencode_message("m", "assistant", step, tokens=TOKENS | {"total": total})
    assert totals([parse("opencode", [message])]) == [100, output, 30, 7]


def test_a_fork_under_new_ids_is_known_for_a_copy():
    one, two = (
        parse("opencode", [opencode_message(key, "assistant", text("Hi"), tokens=TOKENS)], key)
        for key in ("a", "b")
    )
    assert one.messages[0].fingerprint == two.messages[0].fingerprint
    assert totals([one, two]) == [100, 7, 30, 7]


def test_feedback_on_a_rejection_is_speech_and_the_file_is_untouched():
    error = "The user rejected permission to use this tool with the following feedback: not there"
    rejected = tool("write", "error", {"filePath": "/a"}, error=error)
    found = parse("opencode", [opencode_message("m", "assistant", rejected)])
    assert (found.texts(role="user"), found.files) == (["not there"], [])


def test_boilerplate_and_summaries_are_not_speech():
    prompt = opencode_message("a", "user", text("A", synthetic=True), text("B", ignored=True))
    found = parse("opencode", [prompt, opencode_message("b", "assistant", text("C"), summary=True)])
    assert (found.texts(), found.texts("injected"), found.texts("summary")) == (
        [],
        ["A", "B"],
        ["C"],
    )
