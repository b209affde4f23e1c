"""Bad input, and what holds for any input."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondpool.harnesses import load_harness
from pondpool.harnesses.branches import REMEMBERED_TURNS
from pondpool.harnesses.values import instant
from tests.sources.invariants import ODD_VALUES, changed, check, events, places
from tests.sources.reading import lines, parse
from tests.sources.samples import MILLISECONDS, SESSIONS, asks, claude, pi, under
from tests.support.history import assistant, user

each_harness = pytest.mark.parametrize("harness", SESSIONS)

json_values = st.recursive(
    st.sampled_from(ODD_VALUES) | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@each_harness
def test_any_field_may_hold_any_type(harness):
    for path in places(SESSIONS[harness]):
        for value in ODD_VALUES:
            check(
                harness,
                lines(changed(SESSIONS[harness], path, value)[max(0, path[0] - 1) : path[0] + 2]),
            )


@each_harness
@given(data=st.data())
def test_shuffled_and_damaged_sessions_parse_the_same_when_resumed(harness, data):
    path = data.draw(st.sampled_from(list(places(SESSIONS[harness]))))
    records = lines(changed(SESSIONS[harness], path, data.draw(json_values)))
    check(harness, records)
    check(harness, data.draw(st.lists(st.sampled_from(records) | st.binary(), max_size=20)))


@each_harness
@pytest.mark.parametrize(
    "spoil",
    [
        lambda record: [b"\xef\xbb\xbf" + record],
        lambda record: [record + b"\r"],
        lambda record: [b"", b" \t\r", b"  " + record],
        lambda record: [b"\0\0\0" + record],
        lambda record: [
            json.dumps(json.loads(record), ensure_ascii=False, sort_keys=True).encode()
        ],
        lambda record: [
            record[:-1] + b', "new": [NaN, 1e999, "\xff\\ud83d", ' + b"9" * 5000 + b"]}"
        ],
    ],
    ids=["bom", "crlf", "blanks", "zeros after a crash", "raw utf-8", "odd unknown field"],
)
def test_an_untidy_file_reads_as_a_clean_one(harness, spoil):
    clean = lines(SESSIONS[harness])
    untidy = [line for record in clean for line in spoil(record)]
    assert parse(harness, untidy) == parse(harness, clean)


@each_harness
@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (b'{"type":"us', "not JSON: Unterminated string at character 9"),
        (b"[1]", "the JSON is not an object"),
        (b'{"a":' * 200_000, "the JSON is nested too deeply"),
        (b"\xff\xfe", "not JSON: Expecting UTF-8 at character 1"),
    ],
    ids=["cut", "list", "deep", "binary"],
)
def test_a_broken_line_costs_only_itself(harness, record, reason):
    first, *rest = lines(SESSIONS[harness])
    found = parse(harness, [first, record, b'{"type": "unheard of"}', *rest])
    assert found.broken == [reason]
    assert found.messages == parse(harness, [first, *rest]).messages


def test_odd_bytes_and_cut_emoji_become_replacement_characters():
    [record] = lines(claude(asks("a-\ud83d-\0-\u2028-\U0001f525-X")))
    found = parse("claude-code", [record.replace(b"X", b"\xff")])
    assert found.texts() == ["a-\ufffd-\0-\u2028-\U0001f525-\ufffd"]


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-02T09:00:00Z",
        "2026-03-02T09:00:00.000000000Z",
        "2026-03-02t09:00:00z",
        "2026-03-02T10:00:00+01:00",
        "2026-03-02 04:00:00 -0500",
        "2026-03-02 09:00",
        "20260302T090000Z",
        MILLISECONDS,
        MILLISECONDS // 1000,
        MILLISECONDS / 1000,
        MILLISECONDS * 1000,
        MILLISECONDS * 1_000_000,
        str(MILLISECONDS),
    ],
)
def test_ways_of_writing_a_time(written):
    assert instant(written) == MILLISECONDS


@pytest.mark.parametrize(
    "written", [None, "soon", "01/02/2026", "9999-12-31T23:59:59-23:00", -5, 1e300, True]
)
def test_a_record_with_no_readable_time_has_that_of_the_one_before(written):
    found = parse("claude-code", claude(asks("A"), asks("B", timestamp=written)))
    assert [message.timestamp for message in found.messages] == [MILLISECONDS] * 2


@given(st.lists(st.integers(0, 30), min_size=1, max_size=30))
def test_exactly_the_turns_off_the_last_path_are_rewound(choices):
    entries, parents = [user("0"), assistant("0")], {0: None}
    for number, choice in enumerate(choices, 1):
        parents[number] = choice % number
        entries += [under(f"e{2 * parents[number] + 1}", user(str(number))), assistant(str(number))]
    live, turn = set(), len(choices)
    while turn is not None:
        live.add(turn)
        turn = parents[turn]
    assert {int(text) for text in parse("pi", pi(*entries)).abandoned()} == set(parents) - live
    check("pi", lines(pi(*entries)))


def test_state_stays_small_and_holds_no_speech():
    parser = load_harness("pi").parser("s1", "", None)
    turns = [
        (user("glaze"), assistant("glaze", call=(f"c{n}", "bash", {"command": "glaze"})))
        for n in range(REMEMBERED_TURNS * 6)
    ]
    for record in lines(pi(*(message for turn in turns for message in turn))):
        parser.feed(record)
    assert len(parser.state()) < 20_000
    assert b"glaze" not in parser.state()


@each_harness
def test_the_samples_reach_every_record(harness):
    """The properties above say little unless the clean sessions parse, into messages."""
    found = events(harness, lines(SESSIONS[harness]))
    assert all(isinstance(some, list) for some in found)
    assert sum(map(len, found)) >= len(found)
