import json
from contextlib import closing

import apsw
import pytest

from tests.sources.opencode_store import Store
from tests.sources.reading import read, totals
from tests.sources.samples import MILLISECONDS, text

TABLES = """
CREATE TABLE session_v2 (id PRIMARY KEY, parent_id, fork_session_id, directory, title, share_url);
CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, time_updated, data);
"""
SESSION = "INSERT INTO session_v2 VALUES ('s1', NULL, NULL, '/srv/kiln', 'Renamed', 'hunter2');"
SPENT = {"input": 100, "output": 5, "reasoning": 2, "cache": {"read": 30, "write": 7}}


def run(root, sql, *bindings):
    with closing(apsw.Connection(str(root / "opencode.db"))) as connection:
        list(connection.execute(sql, bindings))


def put(root, message_id, seq, kind, **data):
    row = (message_id, kind, seq, json.dumps({"time": {"created": MILLISECONDS}} | data))
    run(root, "REPLACE INTO session_message VALUES (?, 's1', ?, ?, 0, ?)", *row)


def call(name, status, given, **state):
    state = {"status": status, "input": given, **state}
    return {"type": "tool", "id": f"call-{name}", "name": name, "state": state}


def test_every_kind_of_row(tmp_path):
    run(tmp_path, TABLES + SESSION)
    content = [
        {"type": "reasoning", "text": "Hm."},
        text("Looking."),
        call("edit", "completed", {"path": "a.md"}, content=[text("edited")]),
        call(
            "shell", "completed", {"command": "ls x"}, content=[text("no x")], metadata={"exit": 2}
        ),
        call("read", "error", {"path": "b.md"}, error={"type": "tool", "message": "gone"}),
    ]
    put(tmp_path, "z", 0, "user", text="Fire it", files=[{"name": "kiln.png", "data": "QUJD"}])
    put(tmp_path, "y", 1, "assistant", content=content, model={"id": "potter-1"}, tokens=SPENT)
    put(tmp_path, "x", 2, "synthetic", text="Reminder")
    put(tmp_path, "w", 3, "shell", command="date", status="exited", output={"output": "noon"})
    put(tmp_path, "v", 4, "compaction", summary="It was fired.")
    put(tmp_path, "u", 5, "model-switched", model={"id": "potter-2"})
    put(tmp_path, "t", 6, "dictation", text="Something new")
    found = read("opencode", tmp_path)["s1"]
    assert found.texts() == ["Fire it", "Looking.", "date"]
    assert [found.texts(kind) for kind in ("file", "reasoning", "injected", "summary")] == [
        ["kiln.png"],
        ["Hm."],
        ["Reminder"],
        ["It was fired."],
    ]
    results = [(p.text, p.is_failure) for m in found.messages if m.role == "tool" for p in m.parts]
    assert results == [("edited", False), ("no x", True), ("gone", True), ("noon", False)]
    assert (found.files, totals([found])) == ([("/srv/kiln/a.md", "edit")], [100, 7, 30, 7])
    assert ["(dictation)" in reason for reason in found.broken] == [True]


@pytest.mark.parametrize("is_upgraded", [True, False])
def test_a_session_in_both_forms_has_each_message_once(tmp_path, is_upgraded):
    store = Store(tmp_path)
    store.put("m1", "user", text("Fire it"))
    store.sync()
    store.run(TABLES + SESSION * is_upgraded)
    put(tmp_path, "m1" if is_upgraded else "twin", 0, "user", text="Fire it")
    if is_upgraded:
        put(tmp_path, "m2", 1, "user", text="Cool it")
    assert b"hunter2" not in b"".join(store.sync())
    assert store.seen.texts() == ["Fire it", "Cool it"][: 1 + is_upgraded]
    assert (store.seen.rewound, store.sync()) == (set(), [])


def test_an_unknown_table_of_messages_is_reported_and_the_rest_is_read(tmp_path):
    store = Store(tmp_path)
    store.put("m1", "user", text("Fire it"))
    store.run(
        "CREATE TABLE message_v3 (session_id, data); INSERT INTO message_v3 VALUES ('s1', '')"
    )
    problems = []
    assert read("opencode", tmp_path, problems)["s1"].texts() == ["Fire it"]
    assert "1 row(s) of the table message_v3 look like conversation" in problems[0].message
