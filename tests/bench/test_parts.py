"""The harness must be able to tell right from wrong, or its other results mean nothing."""

import json
import math

import click
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from bench.client import Answer, Disconnected
from bench.corpus import Corpus, transcripts
from bench.driver import Tally, ask, at_rate, in_bursts, sustainable_rate
from bench.lineup import all_of
from bench.questions import KINDS, Question, draw, read_questions
from bench.stats import interval, percentile

PING = Question("echo", expect="pong")


class OneAtATime:
    """A server that takes `seconds` over each call, and serves one call at a time."""

    def __init__(self, seconds=0.0, answer=None):
        self.seconds, self.answer, self.lock = seconds, answer or Answer("pong"), trio.Lock()

    async def call(self, tool, arguments):
        async with self.lock:
            await trio.sleep(self.seconds)
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


def contents(home):
    return {path.name: path.read_bytes() for path in transcripts(home).rglob("*.jsonl")}


def test_a_seed_decides_the_corpus(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        Corpus(103, 7, seed).write(tmp_path / name)
    first = contents(tmp_path / "a")
    assert first == contents(tmp_path / "b")
    assert not first.keys() & contents(tmp_path / "c").keys()
    records = [json.loads(line) for data in first.values() for line in data.splitlines()]
    assert (len(first), len({record["uuid"] for record in records})) == (7, 103)


def test_a_planted_word_is_in_its_own_session_alone(home):
    corpus = Corpus(400, 20)
    corpus.write(home)
    words = [(corpus.planted(session), session) for session in range(20)]
    words += [(corpus.append(home, 3, turn), 3) for turn in range(3)]
    for word, session in words:
        holders = [name for name, data in contents(home).items() if word.encode() in data]
        assert holders == [f"{corpus.session_id(session)}.jsonl"]


def test_a_corpus_is_never_written_into_someones_history(home):
    transcripts(home).mkdir(parents=True)
    with pytest.raises(click.ClickException, match="another history"):
        Corpus(8, 1).write(home)
    assert not contents(home)


@pytest.mark.parametrize("kind", KINDS)
def test_repeating_the_question_is_no_answer(kind):
    for question in draw(Corpus(400, 4), {kind: 1}, 10):
        assert not question.accepts(f"{question.tool}: no matches for {question.arguments}")


@given(st.lists(st.integers(), min_size=1), st.integers(1, 100))
def test_a_percentile_is_the_least_value_that_covers_its_share(values, percent):
    found = percentile(values, percent)
    assert 100 * sum(value <= found for value in values) >= percent * len(values)
    assert 100 * sum(value < found for value in values) < percent * len(values)


@pytest.mark.parametrize(
    ("server", "outcome"),
    [
        (OneAtATime(), "right"),
        (OneAtATime(answer=Answer("pang")), "wrong"),
        (OneAtATime(answer=Answer("overloaded: later", is_error=True)), "refused"),
        (OneAtATime(answer=Answer("internal: pong", is_error=True)), "failed"),
        (OneAtATime(answer=Disconnected("gone")), "failed"),
        (OneAtATime(seconds=math.inf), "failed"),
    ],
)
async def test_outcomes(autojump_clock, server, outcome):
    assert (await ask(server, PING)).outcome == outcome


async def test_a_slow_server_does_not_slow_the_schedule(autojump_clock):
    calls = await at_rate(OneAtATime(seconds=1), [PING], rate=10, seconds=1)
    assert [call.sent for call in calls] == pytest.approx([n / 10 for n in range(10)])
    assert Tally.of(calls).latency.max_ms == pytest.approx(9100)


async def test_a_late_call_is_timed_from_when_it_was_due(autojump_clock):
    await trio.sleep(5)
    tally = Tally.of(await at_rate(OneAtATime(), [PING], rate=1, seconds=1, start=0))
    assert (tally.latency.max_ms, tally.from_sending.max_ms) == (5000, 0)


async def test_bursts_go_out_together(autojump_clock):
    calls = await in_bursts(OneAtATime(seconds=1), [PING] * 6, 3)
    assert [call.seconds for call in calls] == [1, 2, 3, 1, 2, 3]


async def test_the_sustainable_rate_is_just_under_the_servers_capacity(autojump_clock):
    rate, _ = await sustainable_rate(OneAtATime(seconds=1 / 140), [PING], seconds=2)
    assert rate == 137.5


def test_a_target_is_not_met_for_want_of_a_peer():
    assert (all_of(True, True), all_of(True, None), all_of(False, None)) == (True, None, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_of_calls_may_come_from_any_editor(tmp_path, encoding, newline):
    lines = ['{"tool": "a", "arguments": {"q": "é\u2028"}}', "", '{"tool": "b", "expect": "x+"}']
    (path := tmp_path / "calls").write_bytes(newline.join(lines).encode(encoding))
    assert read_questions(path) == [Question("a", {"q": "é\u2028"}), Question("b", expect="x+")]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b'{"tool": "a"}\n{"tool"', "line 2"),
        (b'{"tool": "a", "expect": "("}', "line 1: missing"),
        (b'{"tool": "a", "args": {}}', "unknown field `args`"),
        (b'{"tool": "\xe9"}', "byte 10 is not UTF-8"),
        ('{"tool": "a"}'.encode("utf-16"), "byte 0 is not UTF-8"),
    ],
)
def test_a_bad_file_of_calls_is_explained(tmp_path, data, complaint):
    (path := tmp_path / "calls").write_bytes(data)
    with pytest.raises(click.ClickException, match=complaint):
        read_questions(path)


def test_an_interval_is_wilsons():
    assert interval([True] * 8 + [False] * 2) == pytest.approx((0.490, 0.943), abs=0.001)
