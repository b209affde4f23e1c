"""What pondpool adds to the times of pond alone: for each kind of call, and after a kill."""

import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path

import click
import trio
from msgspec import Struct

from bench import report
from bench.client import Client, open_client
from bench.corpus import Corpus
from bench.options import COUNT, FOLDER, out_option
from bench.processes import started_with
from bench.questions import Question, draw
from bench.report import Report, Row, Table
from bench.stats import Latency, percentile
from bench.subjects import OverPond, Pond

KINDS = ("sql", "planted", "common", "session", "message")
OVERHEAD_MS = 2
RESPAWN_MS = 1000
_WARM_UP = 10
_KILLS = 5
_CLIENTS = 4


class Pair(Struct, frozen=True):
    direct: Latency
    relayed: Latency
    overhead_ms: float
    """The median difference between the two times of one question."""


class Run:
    def __init__(self, direct: Client, relayed: Client) -> None:
        self.direct = direct
        self.relayed = relayed
        self.problems: dict[Client, list[str]] = {direct: [], relayed: []}

    async def timed(self, client: Client, question: Question) -> float:
        began = time.perf_counter()
        answer = await client.call(question.tool, question.arguments)
        seconds = time.perf_counter() - began
        if answer.is_error or not question.accepts(answer.text):
            self.problems[client].append(f"{question.arguments}: {answer.text[:200]}")
        return seconds

    async def compare(self, questions: Sequence[Question]) -> Pair:
        """The two take turns to go first, so that noise and warm caches fall on both alike."""
        times: dict[Client, list[float]] = {self.direct: [], self.relayed: []}
        for number, question in enumerate(questions):
            for client in list(times)[:: 1 if number % 2 else -1]:
                times[client].append(await self.timed(client, question))
        direct, relayed = (each[_WARM_UP:] for each in times.values())
        extra = percentile((ours - its for its, ours in zip(direct, relayed, strict=True)), 50)
        return Pair(Latency.of(direct), Latency.of(relayed), 1000 * extra)

    async def respawn(self, question: Question) -> float:
        """From a kill under load to the answer of a call made after it."""

        async def load() -> None:
            while True:
                await self.timed(self.relayed, question)

        async with trio.open_nursery() as nursery:
            for _ in range(_CLIENTS):
                nursery.start_soon(load)
            await trio.sleep(2)
            assert self.relayed.pid is not None
            (pond,) = started_with("--with-sync", self.relayed.pid)
            os.kill(pond.pid, signal.SIGKILL)
            seconds = await self.timed(self.relayed, question)
            nursery.cancel_scope.cancel()
        return seconds


async def _cold_start(pond: Pond, question: Question) -> float:
    began = time.perf_counter()
    async with open_client(pond.serve_command(0), pond.environment()) as client:
        await client.call(question.tool, question.arguments)
        return time.perf_counter() - began


async def _measure(corpus: Corpus, pond: Pond, over: OverPond, calls: int, out: Path) -> None:
    written = Report("relay", out)
    (probe,) = draw(corpus, {"sql": 1}, 1)
    start = 1000 * percentile([await _cold_start(pond, probe) for _ in range(_KILLS)], 50)
    async with (
        open_client(["nice", "-n", "19", *pond.serve_command(0)], pond.environment()) as direct,
        open_client(over.serve_command(0), over.environment()) as relayed,
    ):
        run = Run(direct, relayed)
        pairs = {k: await run.compare(draw(corpus, {k: 1}, calls + _WARM_UP)) for k in KINDS}
        back = 1000 * percentile([await run.respawn(probe) for _ in range(_KILLS)], 50)
    rows = [
        Row(
            f"{kind}, p50 / p99",
            [str(pair.direct), str(pair.relayed), f"{pair.overhead_ms:+.1f}"],
            f"+{OVERHEAD_MS}",
            pair.overhead_ms <= OVERHEAD_MS,
        )
        for kind, pair in pairs.items()
    ]
    cells = [f"{start:.0f}", f"{back:.0f}", f"{back - start:+.0f}"]
    rows.append(
        Row("start, or kill, to an answer", cells, f"+{RESPAWN_MS}", back - start <= RESPAWN_MS)
    )
    table = Table(
        f"{corpus.messages:,} messages, ms", ["pond", "pondpool over pond", "Added"], rows
    )
    figures = {"calls": pairs, "start_ms": start, "respawn_ms": back}
    notes = [over.version(), f"wrong answers from pond alone: {len(run.problems[direct])}"]
    written.finish([table], figures, run.problems[relayed], notes)


@click.command(help=__doc__)
@click.option("--messages", type=COUNT, default="10k", show_default=True)
@click.option("--calls", type=COUNT, default="200", show_default=True, help="Of each kind.")
@click.option("--work", type=FOLDER, help="Keep the corpus and the stores here, and reuse them.")
@out_option
def main(messages: int, calls: int, work: Path | None, out: Path) -> None:
    if absence := Pond.absence():
        raise click.ClickException(absence)
    with report.workspace(work) as folder:
        corpus, pond, over = Corpus.of(messages), Pond(folder), OverPond(folder)
        corpus.write(pond.home)
        for subject in (pond, over):
            subject.first_import(reuse=True)
        report.run(lambda: _measure(corpus, pond, over, calls, out))
