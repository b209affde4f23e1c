"""Put questions to a server, and keep a row for each call."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Self

import trio
from msgspec import Struct

from bench.client import Client, Disconnected
from bench.questions import Question
from bench.stats import Latency

Outcome = Literal["right", "wrong", "refused", "failed"]
PATIENCE_SECONDS = 60
SUSTAINED_P99_MS = 50


class Call(Struct, frozen=True, gc=False):
    kind: str
    due: float
    sent: float
    done: float
    outcome: Outcome
    problem: str = ""

    @property
    def seconds(self) -> float:
        """From when the call was due, so that a stall counts against all that it held up."""
        return self.done - self.due


class Tally(Struct, frozen=True):
    right: int
    wrong: int
    refused: int
    failed: int
    latency: Latency
    """Of the right answers, from when each was due."""
    from_sending: Latency
    """The same, leaving out any lateness of this client."""
    right_per_second: float
    problems: list[str]
    """A few of the wrong and failed answers."""

    @classmethod
    def of(cls, calls: Sequence[Call]) -> Self:
        counts = Counter(call.outcome for call in calls)
        right = [call for call in calls if call.outcome == "right"]
        span = max(c.done for c in calls) - min(c.due for c in calls) if calls else math.inf
        return cls(
            counts["right"],
            counts["wrong"],
            counts["refused"],
            counts["failed"],
            Latency.of([call.seconds for call in right]),
            Latency.of([call.done - call.sent for call in right]),
            len(right) / span,
            list(dict.fromkeys(call.problem for call in calls if call.problem))[:5],
        )

    @property
    def bad(self) -> int:
        return self.wrong + self.failed

    @property
    def sustained(self) -> bool:
        return not self.bad and not self.refused and self.latency.p99_ms <= SUSTAINED_P99_MS


async def ask(client: Client, question: Question, due: float | None = None) -> Call:
    sent = trio.current_time()
    text, is_error = f"no answer in {PATIENCE_SECONDS} s", True
    with trio.move_on_after(PATIENCE_SECONDS):
        try:
            answer = await client.call(question.tool, question.arguments)
            text, is_error = answer.text, answer.is_error
        except Disconnected as error:
            text = error.message
    times = (sent if due is None else due, sent, trio.current_time())
    if is_error and text.startswith("overloaded:"):
        return Call(question.kind, *times, "refused")
    if not is_error and question.accepts(text):
        return Call(question.kind, *times, "right")
    problem = f"{question.tool} {question.arguments}: {text[:300]}"
    return Call(question.kind, *times, "failed" if is_error else "wrong", problem)


async def one_by_one(
    client: Client, questions: Iterable[Question], seconds: float = math.inf
) -> list[Call]:
    """Each call waits for the one before. No new one starts after `seconds`."""
    end = trio.current_time() + seconds
    return [await ask(client, question) for question in questions if trio.current_time() < end]


async def in_bursts(
    client: Client, questions: Sequence[Question], size: int, seconds: float = math.inf
) -> list[Call]:
    """`size` calls at once on one connection, and the next burst when all are answered."""
    calls: list[Call] = []

    async def keep(question: Question, due: float) -> None:
        calls.append(await ask(client, question, due))

    end = trio.current_time() + seconds
    for first in range(0, len(questions), size):
        if (due := trio.current_time()) >= end:
            break
        async with trio.open_nursery() as nursery:
            for question in questions[first : first + size]:
                nursery.start_soon(keep, question, due)
    return calls


async def at_rate(
    client: Client,
    questions: Sequence[Question],
    rate: float,
    seconds: float,
    *,
    start: float | None = None,
    until: Callable[[], bool] = lambda: False,
    on_call: Callable[[Call], object] = lambda call: None,
) -> list[Call]:
    """Open loop: calls start on schedule, whatever became of the earlier ones."""
    calls: list[Call] = []

    async def keep(question: Question, due: float) -> None:
        calls.append(call := await ask(client, question, due))
        on_call(call)

    start = trio.current_time() if start is None else start
    async with trio.open_nursery() as nursery:
        for number, question in enumerate(itertools.cycle(questions)):
            if (offset := number / rate) >= seconds or until():
                break
            # When behind, catch up in batches, between which answers are read.
            if start + offset > trio.current_time() or number % 64 == 0:
                await trio.sleep_until(start + offset)
            nursery.start_soon(keep, question, start + offset)
    return calls


async def sustainable_rate(
    client: Client, questions: Sequence[Question], seconds: float
) -> tuple[float, dict[float, Tally]]:
    """The highest rate found at which all answers are right and p99 is within 50 ms.

    The rate doubles until it fails twice, so that one hiccup does not end the search; three
    halvings of the last step follow. Also returns the best attempt at each rate.
    """
    tried: dict[float, Tally] = {}

    async def holds(rate: float) -> bool:
        for _ in range(2):
            tally = tried[rate] = Tally.of(await at_rate(client, questions, rate, seconds))
            if tally.sustained or tally.bad:
                break
        return tally.sustained

    low, high = 0.0, 25.0
    while await holds(high):
        low, high = high, 2 * high
    for _ in range(3):
        middle = (low + high) / 2
        low, high = (middle, high) if await holds(middle) else (low, middle)
    return low, dict(sorted(tried.items()))
