"""`pondpool import pond --file`, on exports in pond's layout."""

import json

import pytest

from tests.support.history import write_session
from tests.support.shell import pondpool, pondpool_json

WHEN = "2026-03-02T09:00:00Z"


def session(name, harness, project, **options):
    data = {"id": name, "source_agent": harness, "project": project, "created_at": WHEN}
    return {"kind": "session", "data": data | {"options": options}}


def message(owner, name, role="user", **options):
    data = {"id": name, "session_id": owner, "role": role, "timestamp": WHEN}
    return {"kind": "message", "data": data | {"options": options}}


def part(owner, message_id, **fields):
    data = {"session_id": owner, "message_id": message_id, "provenance": "conversational"}
    return {"kind": "part", "data": data | fields}


def from_openclaw(path, key):
    header, *entries = map(json.loads, path.read_text().splitlines())
    yield session(path.stem, "openclaw", key, source={"agent_id": "main", "header": header})
    for seq, entry in enumerate(entries):
        yield message(path.stem, entry["id"], source={"seq": seq, "raw_record": entry})


@pytest.fixture
def take(tmp_path):
    def take(*events):
        path = tmp_path / "export.jsonl"
        lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
        path.write_text("\n".join(lines) + "\n")
        return pondpool_json("import", "pond", "--file", path)

    return take


def stored(columns):
    query = f"SELECT {columns} FROM messages ORDER BY session_id, message_id"
    return pondpool_json("sql", query)["rows"]


def test_openclaw_sessions_merge_with_the_host_s_own(take, home):
    kept = write_session(home, "kept", ["First.", "Second."])
    gone = write_session(home, "gone", ["Pruned."], key="agent:main:telegram:group:1")
    events = [
        *from_openclaw(kept, "agent:main"),
        *from_openclaw(gone, "agent:main:telegram:group:1"),
    ]
    gone.unlink()
    header, _, second = kept.read_text().splitlines(keepends=True)
    kept.write_text(header + second)  # the host has dropped the first message
    assert [take(*events)["messages"] for _ in range(2)] == [2, 0]
    assert stored("project, search_text") == [
        ["agent:main:telegram:group:1", "Pruned."],
        ["agent:main:main", "First."],
        ["agent:main:main", "Second."],
    ]


def test_a_topic_that_pond_names_by_its_file_is_not_doubled(take, home):
    path = write_session(home, "talk", ["Once."])
    topic = path.rename(path.with_name("talk-topic-7.jsonl"))
    assert take(*from_openclaw(topic, "agent:main:main"))["messages"] == 0
    assert stored("session_id") == [["talk"]]


@pytest.mark.parametrize("export_stays", [True, False])
def test_only_a_harness_deletes_a_session(take, home, tmp_path, export_stays):
    own, pruned = (write_session(home, name, ["Hello."]) for name in ("own", "pruned"))
    events = [*from_openclaw(own, "agent:main:main"), *from_openclaw(pruned, "agent:main:main")]
    pruned.unlink()
    coded = [message("c1", "m1"), part("c1", "m1", type="text", text="Hello.")]
    take(*events, session("c1", "claude-code", "/app"), *coded)
    own.unlink()
    if not export_stays:
        (tmp_path / "export.jsonl").unlink()
    rows = pondpool_json("sql", "SELECT session_id, deleted FROM sessions ORDER BY 1")["rows"]
    assert rows == [["c1", 0], ["own", 1], ["pruned", 0]]


def test_other_harnesses_come_in_pond_s_form_and_grow(take):
    first = [
        session("c1", "codex-cli", "/work/app"),
        message("c1", "m1"),
        part("c1", "m1", type="text", text="Fix the kiln."),
    ]
    second = [
        message("c1", "m2", "tool"),
        part("c1", "m2", type="tool_result", name="exec", result=[{"text": "cone six"}]),
    ]
    assert [take(*first)["messages"], take(*first, *second)["messages"]] == [1, 1]
    assert stored("source_agent, role") == [["codex", "user"], ["codex", "tool"]]
    assert "cone six" in pondpool("message", "m2").stdout
    assert pondpool_json("search", "kiln")["hits"][0]["message_id"] == "m1"
    pondpool("verify")


def test_a_session_that_its_harness_still_has_is_not_doubled(take, home):
    record = {"type": "user", "uuid": "own", "sessionId": "s1", "timestamp": WHEN}
    path = home / ".claude" / "projects" / "app" / "s1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(record | {"message": {"role": "user", "content": "Once."}}) + "\n")
    copy = [message("s1", "s1:0"), part("s1", "s1:0", type="text", text="Once.")]
    assert take(session("s1", "claude-code", "/app"), *copy)["messages"] == 0
    assert stored("message_id") == [["own"]]


def test_nor_is_one_that_pond_knows_by_the_id_in_its_first_line(take, home):
    record = {"type": "user", "uuid": "own", "sessionId": "earlier", "timestamp": WHEN}
    path = home / ".claude" / "projects" / "app" / "resumed.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(record | {"message": {"role": "user", "content": "Once."}}) + "\n")
    copy = [
        session("earlier", "claude-code", "/app"),
        message("earlier", "own"),
        part("earlier", "own", type="text", text="Once."),
    ]
    assert take(*copy)["messages"] == 0
    pruned = message("earlier", "pruned")
    pruned["data"]["timestamp"] = "2026-03-01T09:00:00Z"
    only_there = [pruned, part("earlier", "pruned", type="text", text="Only pond has this.")]
    assert [take(*copy, *only_there)["messages"] for _ in range(2)] == [1, 0]
    assert stored("session_id, message_id") == [["earlier", "pruned"], ["resumed", "own"]]


def test_a_broken_line_is_named_and_credits_no_other_session(take):
    report = take(
        session("a", "hermes", "p"),
        message("a", "m1"),
        part("a", "m1", type="text", text="Mine."),
        '{"kind":"session","data":{"id":"b',
        message("b", "m1"),
        part("b", "m1", type="text", text="Not a's."),
    )
    assert [problem["line"] for problem in report["problems"]] == [4, 5, 6]
    assert stored("session_id, search_text") == [["a", "Mine."]]


def test_without_pond_it_points_to_an_export(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "--file" in pondpool("import", "pond", expect=1).stderr


def test_a_file_of_another_kind_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    done = pondpool("import", "pond", "--file", tmp_path / "notes.txt", expect=1)
    assert "is no export of pond" in done.stderr
