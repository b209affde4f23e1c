"""The same questions, from the files to the answer, of sessions that need no public data."""

import json

import pytest

from pondpool.contract.tools import TOOLS
from tests.sources.opencode_store import Store
from tests.sources.reading import parse, totals, write_lines
from tests.sources.samples import SESSIONS, paid, pi, sender_block, text, tool
from tests.support.history import assistant, user, write_session
from tests.support.recall import LocalRecall

PLACES = {
    "claude-code": ".claude/projects/p/s1.jsonl",
    "codex": ".codex/sessions/rollout-s1.jsonl",
    "pi": ".pi/agent/sessions/p/s1.jsonl",
    "openclaw": ".openclaw/agents/main/sessions/s1.jsonl",
}
SPENT = "sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens)"


@pytest.mark.parametrize("harness", PLACES)
def test_a_session_that_grows_line_by_line_ends_as_its_parser_says(home, config, harness):
    recall, entries = LocalRecall(config), SESSIONS[harness]
    for end in range(1, len(entries) + 1):
        write_lines(home / PLACES[harness], entries[:end])
        assert recall.sync().problems == ()
    expected = parse(harness, entries)
    stored = recall.rows("SELECT message_id, rewound FROM messages ORDER BY position")
    assert stored == [(key, key in expected.rewound) for key in expected.by_id]
    assert recall.rows("SELECT path, action FROM files") == expected.files
    assert recall.rows(f"SELECT {SPENT} FROM messages") == [tuple(totals([expected]))]


def test_a_file_that_pi_upgrades_is_not_counted_twice(home, config):
    upgraded = pi(user("Fire it"), paid(assistant("Fired.")), user("Cool it"))
    first = [{k: v for k, v in entry.items() if k not in ("id", "parentId")} for entry in upgraded]
    write_lines(home / PLACES["pi"], [upgraded[0], *first[1:3]])
    recall = LocalRecall(config)
    write_lines(home / PLACES["pi"], upgraded)
    recall.sync()
    assert recall.rows("SELECT count(*), sum(cost_usd) FROM messages") == [(3, 0.25)]


def test_an_opencode_edit_that_is_rejected_later_leaves_no_file_and_a_decision(home, config):
    root = home / ".local/share/opencode"
    root.mkdir(parents=True)
    store, edit = Store(root), {"filePath": "cones.md"}
    store.put("a", "assistant", text("Editing."), tool("edit", "running", edit))
    recall = LocalRecall(config)
    error = "The user rejected permission with the following feedback: use stoneware"
    store.put("a", "assistant", text("Editing."), tool("edit", "error", edit, error=error))
    recall.sync()
    said = recall.rows("SELECT role, search_text FROM messages ORDER BY position")
    assert said == [("assistant", "Editing."), ("user", "use stoneware")]
    assert recall.rows("SELECT path FROM files") == []


def test_a_chat_is_filtered_by_sender_and_grouped_by_stretch(home, config):
    ada, ben = (
        user(f"{sender_block(name)}The glaze is {colour}")
        for name, colour in [("Ada", "blue"), ("Ben", "green")]
    )
    write_lines(home / PLACES["openclaw"], pi(ada, {"type": "reset"}, ben))
    recall = LocalRecall(config)
    groups = recall.call("pond_search", {"query": "glaze"}).answer.groups
    assert {(group.stretch, group.hits[0].sender) for group in groups} == {(1, "Ada"), (2, "Ben")}
    reply = recall.call("pond_search", {"query": "glaze", "sender": "Ben"})
    assert ("green" in reply.text, "blue" in reply.text) == (True, False)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("pond_search", {"file": "diary.md"}),
        ("pond_search", {"sender": "Ada"}),
        ("pond_search", {"from_date": "2026-03-02"}),
        ("pond_get_session", {"id": "private", "outline": True}),
    ],
)
def test_no_question_reaches_from_a_group_into_a_direct_chat(home, config, name, arguments):
    reading = assistant(call=("c", "read", {"path": "diary.md"}))
    write_session(home, "private", [user(f"{sender_block('Ada')}My hidden thought"), reading])
    write_session(home, "club", ["Hello all"], key="agent:main:telegram:group:1")
    recall = LocalRecall(config)
    assert "hidden" in recall.call(name, arguments, {"session_key": "agent:main:main"}).text
    group = {"session_key": "agent:main:telegram:group:1", "visibility": "all"}
    assert "hidden" not in recall.call(name, arguments, group).text


@pytest.mark.parametrize("gateway", [False, True])
def test_the_tool_definitions_fit_8_kb(gateway):
    listed = [
        {"name": one.name, "description": one.description, "inputSchema": one.schema(gateway)}
        for one in TOOLS
    ]
    assert len(json.dumps(listed).encode()) <= 8000
