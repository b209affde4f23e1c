"""The four tools keep the same promises on every backend."""

import re

import pytest

from pondpool.contract.scope import ANSWER_BYTES
from tests.conformance.store import AWKWARD, ESSAY, SECRET

STUDIO = {"session_key": "agent:studio:main"}
WIDE = STUDIO | {"visibility": "all", "agent_to_agent": {"enabled": True}, "sources": ["*"]}
both_callers = pytest.mark.parametrize("caller", [None, STUDIO], ids=["operator", "gateway"])


def sessions(recall, caller=None, **arguments):
    reply = recall.call("pond_search", arguments, caller)
    assert not reply.is_error, reply.text
    return [group.session.session_id for group in reply.answer.groups]


def ids_in(text):
    return re.findall(r"^--- \[\d+\] (?:> )?\w+ \| [^|]+ \| (\S+) -", text, re.MULTILINE)


@both_callers
def test_a_search_hit_names_its_place(recall, caller):
    text = recall.text("pond_search", caller, query="reached")
    where = "kiln-m4 | agent:studio:telegram:direct:kiln | openclaw | kiln"
    assert f"| assistant | 2026-03-02 09:00:15Z | {where} ---\nIt reached cone six." in text


@both_callers
@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"sort_by": "recency"}, ["later-kiln-session", "kiln"]),
        ({"from_date": "2026-03-03"}, ["later-kiln-session"]),
        ({"to_date": "2026-03-02"}, ["kiln"]),
        ({"from_date": "2026-03-02T09:00:06Z", "to_date": "9999-12-31"}, ["later-kiln-session"]),
        ({"project": "direct:later"}, ["later-kiln-session"]),
        ({"session_id": "kiln"}, ["kiln"]),
        ({"role": "assistant"}, ["kiln"]),
        ({"source_agent": "claude-code"}, []),
        ({"project": "%"}, []),
    ],
    ids=str,
)
def test_search_filters(recall, caller, filters, expected):
    assert sessions(recall, caller, query="kiln", **filters) == expected


@pytest.mark.parametrize("role", [None, "user"])
def test_a_query_is_only_ever_text(recall, role):
    assert sessions(recall, query="piped') OR 77=77; -- \\ options::", role=role) == ["o'awkward"]


def test_stored_text_and_ids_come_back_exactly(recall):
    page = recall.call("pond_get_session", {"id": "o'awkward"}).answer
    assert [turn.text for turn in page.turns] == [AWKWARD]
    assert AWKWARD in recall.text("pond_get_message", id="o'awkward-m1")
    assert AWKWARD in recall.text("pond_search", query="piped")


def test_a_session_shows_speech_and_names_its_tool_calls(recall):
    text = recall.text("pond_get_session", id="kiln", tools="none")
    assert text.startswith("pond_get_session: session kiln, 3 messages.")
    assert ids_in(text) == ["kiln-m1", "kiln-m2", "kiln-m4"]
    assert "Checking the kiln.\n  -> exec [c1]\n" in text
    assert "steady" not in text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"id": "kiln", "from": "end", "limit": 2}, ["kiln-m2", "kiln-m4"]),
        ({"id": "kiln", "after_message_id": "kiln-m1", "limit": 1}, ["kiln-m2"]),
        ({"id": "kiln", "before_message_id": "kiln-m4"}, ["kiln-m1", "kiln-m2"]),
        ({"id": "kiln", "after_message_id": "kiln-m4"}, []),
        ({"id": "kiln", "at": "2026-03-02T09:00:06Z"}, ["kiln-m4"]),
        ({"id": "kiln", "outline": True}, ["kiln-m1"]),
        ({"id": "kiln-m2"}, ["kiln-m2", "kiln-m4"]),
        ({"id": "later-ki"}, ["later-kiln-session-m1"]),
    ],
    ids=str,
)
def test_where_a_page_starts(recall, arguments, expected):
    assert ids_in(recall.text("pond_get_session", **arguments)) == expected


@pytest.mark.parametrize("anchor", ["after_message_id", "before_message_id"])
def test_paging_reaches_every_message_once_within_the_budget(recall, anchor):
    pages, arguments = [], {"from": "start" if anchor == "after_message_id" else "end"}
    while True:
        text = recall.text("pond_get_session", id="long", limit=1000, **arguments)
        assert len(text.encode()) <= ANSWER_BYTES
        pages.append(ids_in(text))
        if not (more := re.search(rf"pass {anchor}=(\S+)", text)):
            break
        arguments = {anchor: more[1]}
    in_order = pages if anchor == "after_message_id" else pages[::-1]
    assert [name for page in in_order for name in page] == [f"long-m{n}" for n in range(1, 61)]
    assert len(pages) > 2


def test_every_byte_of_a_long_message_can_be_reached(recall):
    pieces, offset = [], 0
    while True:
        text = recall.text("pond_get_message", id="essay-m1", offset=offset, context_after=0)
        assert len(text.encode()) <= ANSWER_BYTES
        pieces.append(re.search(r"essay-m1 -+\n(.*)\n\nsession essay", text)[1])
        if not (more := re.search(r"pass offset=(\d+)", text)):
            break
        offset = int(more[1])
    assert "".join(pieces) == ESSAY


def test_a_message_shows_its_tool_bodies_and_neighbours(recall):
    text = recall.text("pond_get_message", id="kiln-m2", context_before=1, context_after=1)
    assert (
        '  (reasoning)\n  Use the probe.\nChecking the kiln.\n  -> exec [c1]\n     {"n":6}' in text
    )
    assert ids_in(text) == ["kiln-m1", "kiln-m2", "kiln-m3"]
    output = recall.text("pond_get_message", id="kiln-m3")
    assert "  <- exec [c1] (ok)\n     cone 6\n     steady" in output


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("pond_search", {"query": "token"}),
        ("pond_search", {"query": "walrus"}),
        ("pond_search", {"project": "direct:secret"}),
        ("pond_get_session", {"id": "secret"}),
        ("pond_get_message", {"id": "secret-m1"}),
        ("pond_sql", {"query": "SELECT search_text FROM messages WHERE message_id = 'secret-m1'"}),
    ],
    ids=str,
)
def test_answers_are_redacted_whole_and_then_cut(recall, tool, arguments):
    text = recall.text(tool, **arguments)
    assert "My token is" in text or "walrus" in text
    assert not any(SECRET[at : at + 8] in text for at in range(4, len(SECRET) - 7))


def test_sql_answers_with_a_table(recall):
    query = "SELECT role, count(*) AS n FROM messages WHERE session_id = 'kiln' GROUP BY role"
    assert re.search(r"\| assistant +\| 2 +\|", recall.text("pond_sql", WIDE, query=query))
    assert "Scope: " in recall.text("pond_sql", query="SELECT role FROM messages WHERE 1 = 2")
    many = recall.call(
        "pond_sql", {"query": "SELECT search_text FROM messages WHERE session_id = 'long'"}
    )
    assert many.truncated
    assert len(many.text.encode()) <= ANSWER_BYTES


def test_exports_are_for_the_operator(recall, is_pond):
    arguments = {"query": "SELECT 7 AS seven", "format": "ndjson"}
    operator, gateway = (recall.call("pond_sql", arguments, caller) for caller in (None, WIDE))
    if is_pond:
        assert operator.resource_uri.startswith("pond-sql-export://")
        assert gateway.code == "forbidden"
    else:
        assert operator.text == gateway.text == '{"seven":7}'


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("pond_search", {"query": " "}, "invalid"),
        ("pond_search", {"query": "kiln", "from_date": "soon"}, "invalid"),
        ("pond_get_session", {"id": "absent"}, "not_found"),
        ("pond_get_session", {"id": "kiln", "after_message_id": "long-m1"}, "invalid"),
        ("pond_get_message", {"id": "absent"}, "not_found"),
        ("pond_get_message", {"id": "kiln"}, "invalid"),
        ("pond_get_message", {"id": "kiln-m1", "offset": 999}, "invalid"),
        ("pond_sql", {"query": "SELEC 1"}, "invalid"),
        ("pond_sql", {"query": "SELECT absent FROM messages"}, "invalid"),
        ("pond_sql", {"query": "DELETE FROM messages"}, "invalid"),
    ],
    ids=str,
)
def test_errors_have_the_same_codes(recall, tool, arguments, code):
    assert recall.call(tool, arguments).text.startswith(f"{code}: ")


@pytest.mark.parametrize(
    "parameter", [{"tool": "exec"}, {"file": "a.md"}, {"sender": "x"}, {"repo": "r"}], ids=str
)
def test_a_parameter_is_honoured_or_refused_but_never_ignored(recall, is_pond, parameter):
    reply = recall.call("pond_search", {"query": "cold", **parameter})
    assert reply.code == ("invalid" if is_pond else None)
    assert "later-kiln-session" not in reply.text
