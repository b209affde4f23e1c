import json

import pytest

from bench.questions import documented_sql
from pondpool.config import load_config
from pondpool.engine.catalog.reader import Catalog
from tests.support.history import assistant, result, user, write_session
from tests.support.recall import LocalRecall

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n {}) "
MAIN_ALONE = {"session_key": "agent:main:main", "visibility": "all"}


@pytest.fixture
def recall(home, config):
    call = ("c1", "exec", {"command": "probe", "tries": 2, "loud": True, "tags": ["a"]})
    messages = [
        user("Kiln status?"),
        assistant("Firing now.", thinking="Hm.", call=call),
        result("c1", "exec", "no probe", failed=True),
    ]
    write_session(home, "s1", messages)
    write_session(home, "s2", ["hidden kiln words"], key="agent:scout:main")
    return LocalRecall(config)


def test_the_manuals_example_unpacks_only_the_calls_that_failed(home, config, monkeypatch):
    messages = []
    for number in range(50):
        call = (f"c{number}", "exec", {"command": f"probe {number}"})
        messages += assistant("On it.", call=call), result(call[0], "exec", "", failed=number == 7)
    write_session(home, "s1", messages)
    recall, unpacked, unpack = LocalRecall(config), set(), Catalog.parts
    monkeypatch.setattr(Catalog, "parts", lambda *args: unpacked.add(args[1:]) or unpack(*args))
    assert recall.rows(documented_sql().arguments["query"]) == [("probe 7", 1)]
    assert len(unpacked) == 2


def test_a_table_has_ponds_layout(recall):
    lines = recall.call("pond_sql", {"query": "SELECT min(project) project FROM sessions"}).text
    heading, *table = lines.split("\n")
    assert heading.startswith("1 row(s) in ") and heading.endswith(" ms; showing 1.")
    assert table == [
        "+-----------------+",
        "| project         |",
        "+-----------------+",
        "| agent:main:main |",
        "+-----------------+",
    ]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (
            "SELECT role, search_text, timestamp FROM messages WHERE message_id = 's1-m1'",
            [("user", "Kiln status?", "2026-03-02T09:00:00.000Z")],
        ),
        ("SELECT search_text FROM messages WHERE role = 'tool'", [(None,)]),
        (
            "SELECT ordinal, type, tool_name FROM parts WHERE message_id = 's1-m2'",
            [(0, "reasoning", None), (1, "text", None), (2, "tool_call", "exec")],
        ),
        (
            "SELECT json_get_string(c.variant_data, 'params', 'command'), r.is_failure,"
            " json_get_string(r.variant_data, 'result') FROM parts c JOIN parts r"
            " USING (session_id, call_id) WHERE c.type = 'tool_call' AND r.type = 'tool_result'",
            [("probe", True, "no probe")],
        ),
        (
            "SELECT json_get_int(v, 'tries'), json_get_float(v, 'tries'), json_get_bool(v, 'loud'),"
            " json_get(v, 'tags'), json_get_string(v, 'tags', 0), json_get(v, 'no'),"
            " json_array_contains(v, '$.tags', 'a'), json_get_int('{', 'a') FROM"
            " (SELECT json_get(variant_data, 'params') v FROM parts WHERE type = 'tool_call')",
            [(2, 2.0, True, '["a"]', "a", None, True, None)],
        ),
        (
            "SELECT message_id FROM messages WHERE contains_tokens(search_text, 'status Kiln')",
            [("s1-m1",)],
        ),
        ("SELECT 1 FROM messages WHERE contains_tokens(search_text, 'Kil')", []),
        (
            "SELECT message_id, _score > 0 FROM fts('messages',"
            """ '{"match":{"column":"search_text","terms":"kiln"}}') ORDER BY 1""",
            [("s1-m1", 1), ("s2-m1", 1)],
        ),
        (
            "SELECT search_text FROM fts('messages',"
            """ '{"match":{"column":"search_text","terms":"kiln status","operator":"And"}}')""",
            [("Kiln status?",)],
        ),
        (
            "SELECT id, provenance FROM parts WHERE is_failure = '1'",
            [("s1-m3:0000", "conversational")],
        ),
        ("SELECT count(*) FROM parts WHERE tool_name = 'exec' OR type = 'reasoning'", [(3,)]),
        ("SELECT count(*) FROM parts WHERE call_id IN ('c1', 'None', NULL, 7)", [(2,)]),
        ("SELECT count(*) FROM parts WHERE call_id = 'c1' AND session_id = 's2'", [(0,)]),
        ("SELECT count(*) FROM messages WHERE session_id = 's1' OR message_id = 's1-m1'", [(3,)]),
        ("SELECT count(*) FROM messages WHERE session_id = 'S1' COLLATE NOCASE", [(3,)]),
        ("SELECT count(*) FROM messages WHERE session_id IN ('s1', 's2', NULL)", [(4,)]),
        ("SELECT any_value(role) FROM messages WHERE session_id = 's2'", [("user",)]),
        ("SELECT value FROM json_each('[7]'); -- done", [(7,)]),
        ("SELECT x'00ff', 9e999", [("00ff", "inf")]),
        ("SELECT count(*) FROM information_schema.columns WHERE table_name = 'files'", [(4,)]),
    ],
)
def test_queries(recall, query, rows):
    assert recall.rows(query) == rows


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM messages",
        "CREATE TEMP TABLE t(a)",
        "WITH t AS (SELECT 1) INSERT INTO information_schema.columns(table_name) SELECT * FROM t",
        "ATTACH '{folder}/new.db' AS other",
        "VACUUM INTO '{folder}/new.db'",
        "PRAGMA query_only = 0",
        "BEGIN",
        "SELECT 1; SELECT 2",
        "SELECT load_extension('x')",
        "SELECT * FROM sqlite_master",
        "SELECT * FROM pragma_database_list",
        "SELECT * FROM dbstat",
        "SELECT * FROM main.message",
        "SELECT * FROM fts('parts', 'x')",
        "SELECT * FROM fts",
        "SELECT ?",
        "SELEKT",
        "-- nothing",
        "SELECT 1\0",
        "SELECT CAST(x'ff' AS TEXT)",
    ],
)
def test_what_is_not_a_read_of_public_tables_is_invalid(recall, query, tmp_path):
    reply = recall.call("pond_sql", {"query": query.replace("{folder}", str(tmp_path))})
    assert reply.code == "invalid", reply.text
    assert not (tmp_path / "new.db").exists()


@pytest.mark.parametrize(
    "query",
    [
        "WITH messages AS (SELECT * FROM main.message) SELECT * FROM messages",
        "WITH messages AS (SELECT * FROM main.messages) SELECT * FROM messages",
        "SELECT count(*) FROM (SELECT 's2' session_id) NATURAL JOIN session",
        "SELECT max(session_id) FROM (SELECT 's2' session_id) NATURAL JOIN sessions",
        "SELECT 1 FROM messages WHERE message_id = 's2-m1' AND json_extract('{}', search_text)",
        "SELECT * FROM fts('messages', 'kiln hidden')",
        "SELECT * FROM parts WHERE session_id > 's1'",
    ],
)
def test_no_statement_touches_a_row_out_of_reach(recall, query):
    reply = recall.call("pond_sql", {"query": query}, MAIN_ALONE)
    assert reply.code in (None, "invalid")
    assert "hidden kiln" not in reply.text and "| s2" not in reply.text


def test_a_parent_out_of_reach_is_not_named(home, config):
    write_session(home, "secret-parent", ["go"], key="agent:scout:main")
    write_session(home, "child", ["gone"], key="agent:main:subagent:1", parent="agent:scout:main")
    recall = LocalRecall(config)
    query = "SELECT * FROM sessions WHERE session_id = 'child'"
    assert "secret-parent" in str(recall.rows(query))
    assert "secret-parent" not in str(rows := recall.rows(query, MAIN_ALONE))
    assert len(rows) == 1 and "scout" not in str(rows)
    assert not recall.rows(
        "SELECT 1 FROM sessions WHERE parent_session_id = 'secret-parent'", MAIN_ALONE
    )


def test_an_endless_query_times_out(recall):
    arguments = {"query": COUNTING.format("") + "SELECT count(*) FROM n", "timeout_seconds": 1}
    assert recall.call("pond_sql", arguments).text.startswith("timeout: the query exceeded the 1s")


def test_a_greedy_query_stops_at_the_memory_limit(recall):
    small = LocalRecall(load_config({"pool": {"sql_memory_mib": 32}}))
    query = COUNTING.format("LIMIT 200") + "SELECT randomblob(1000000) b FROM n ORDER BY b"
    assert "memory limit of 32 MiB" in small.call("pond_sql", {"query": query}).text
    assert small.rows("SELECT count(*) FROM sessions") == [(2,)]


@pytest.mark.parametrize(
    ("query", "heading", "omitted"),
    [
        (COUNTING.format("LIMIT 105") + "SELECT i FROM n", "105 row(s)", "... 5 row(s) omitted."),
        (COUNTING.format("") + "SELECT i FROM n", "+ row(s)", "+ row(s) omitted."),
        (
            COUNTING.format("LIMIT 90") + "SELECT printf('%.2000c', '窯') FROM n",
            "90 row",
            "omitted",
        ),
    ],
)
def test_a_long_result_says_what_it_left_out(recall, query, heading, omitted):
    text = recall.call("pond_sql", {"query": query}).text
    assert len(text.encode()) <= 32_768
    assert heading in text.split("\n")[0] and omitted in text.split("\n")[-1]


def test_ndjson_is_a_row_a_line(recall):
    arguments = {"query": "SELECT 'a' || char(10, 8232) t, 1 t", "format": "ndjson"}
    (line,) = recall.call("pond_sql", arguments).text.splitlines()
    assert json.loads(line) == {"t": "a\n\u2028", "t:1": 1}


@pytest.mark.parametrize(
    "time",
    [
        "'2026-03-02T09:00:05Z'",
        "'2026-03-02 09:00:05'",
        "'2026-03-02 09:00:05.000Z'",
        "'2026-03-02T10:00:05+01:00'",
        "datetime('2026-03-02', '+32405 seconds')",
    ],
)
def test_times_compare_however_they_are_written(recall, time):
    counts = ", ".join(f"sum(timestamp {sign} {time})" for sign in "<=>")
    query = f"SELECT {counts} FROM messages WHERE session_id = 's1'"
    assert recall.call("pond_sql", {"query": query}).answer.rows == ((1, 1, 1),)
