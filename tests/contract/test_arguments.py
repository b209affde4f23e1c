import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Origin, parameters
from pondpool.contract.requests import FILTERS, MessageRequest, SessionRequest
from pondpool.contract.tools import ALL_TOOLS, TOOLS
from pondpool.engine.search.filters import BY_MESSAGE, BY_SESSION


def parse(name, arguments, *, gateway):
    (tool,) = (tool for tool in ALL_TOOLS if tool.name == name)
    return tool.parse(arguments, Origin(gateway))


@pytest.mark.parametrize(
    ("tool", "arguments", "complaint"),
    [
        ("pond_get_session", {"id": "s", "from": "END"}, "from must be one of start, end"),
        ("extract_atoms", {"session_id": "s", "score": 2}, "a number from 0 to 1"),
        ("pond_search", [], "must be an object"),
        ("pond_search", {"query": "  "}, "query must not be empty"),
        ("pond_search", {"query": 7}, "query must be a string"),
        ("pond_search", {"query": "a", "limit": 0}, "limit must be a whole number, at least 1"),
        ("pond_search", {"query": "a", "limit": True}, "limit must be a whole number"),
        ("pond_search", {"query": "a", "limit": 1.5}, "limit must be a whole number"),
        ("pond_search", {"query": "a", "mode": "magic"}, "one of fts, vector, hybrid"),
        ("pond_search", {"query": "a", "from_date": "01/02/2026"}, "from_date must be a day"),
        ("pond_search", {"from_date": "2026-02-02", "to_date": "2026-02-01"}, "is after to_date"),
        ("pond_search", {"q": "a"}, "has no parameter 'q'"),
        ("pond_search", {"query": "a", "asking_key": "b"}, "has no parameter 'asking_key'"),
        ("pond_get_session", {"id": None}, "id must not be empty"),
        ("pond_get_session", {"id": "s", "at": "2026-01-01", "after_message_id": "m"}, "only one"),
        ("pond_get_message", {"id": "m", "offset": -1}, "offset must be"),
        ("pond_sql", {"query": "select 1", "format": "csv"}, "format must be one of"),
    ],
)
def test_a_wrong_argument_is_named(tool, arguments, complaint):
    with pytest.raises(RecallError) as caught:
        parse(tool, arguments, gateway=False)
    assert caught.value.code == "invalid"
    assert complaint in caught.value.message


@pytest.mark.parametrize(("gateway", "sessions", "context"), [(True, 25, 25), (False, 200, 1000)])
def test_large_numbers_are_capped(gateway, sessions, context):
    assert parse("pond_search", {"query": "a", "limit": 10**30}, gateway=gateway).limit == sessions
    request = parse("pond_get_message", {"id": "m", "context_after": 1e9}, gateway=gateway)
    assert request == MessageRequest("m", context_after=context)


def test_aliases_and_nulls():
    arguments = {"session_id": "s", "from": "end", "limit": None}
    assert parse("pond_get_session", arguments, gateway=False) == SessionRequest("s", side="end")
    assert parse("pond_sql", {"sql": "select 1"}, gateway=False).query == "select 1"


def test_days_are_local_and_inclusive_across_a_clock_change(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        day = {"from_date": "2026-03-29", "to_date": "2026-03-29"}
        request = parse("pond_search", day, gateway=False)
    time.tzset()
    midnight_utc = 1_774_742_400_000
    assert (request.since, request.until) == (midnight_utc - 3_600_000, midnight_utc + 79_200_000)


NAMES = sorted({parameter.name for tool in TOOLS for parameter in parameters(tool)})
VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(st.characters()),
    st.datetimes().map(str),
    st.dates().map(str),
    st.lists(st.integers()),
)


@given(st.sampled_from(TOOLS), st.sampled_from(NAMES), VALUES)
def test_any_value_gives_a_request_or_invalid(tool, name, value):
    try:
        parse(tool.name, {parameters(tool)[0].name: "x", name: value}, gateway=True)
    except RecallError as error:
        assert error.code == "invalid"


def test_a_blank_score_is_absent():
    assert parse("extract_atoms", {"session_id": "s", "score": ""}, gateway=True).score is None


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("pond_search", {"query": "a", "from_date": "2026-03-02", "to_date": "2026-03-04"}),
        ("pond_get_session", {"id": "s", "from": "end", "outline": True, "at": "2026-03-02"}),
    ],
)
def test_a_request_survives_being_passed_on(tool, arguments):
    request = parse(tool, arguments, gateway=False)
    assert parse(tool, request.arguments(), gateway=False).arguments() == request.arguments()


def test_the_engine_honours_every_filter():
    assert sorted([*BY_SESSION, *BY_MESSAGE]) == sorted(each.name for each in FILTERS)
