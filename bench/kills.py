"""Kill workers under load. No call may fail or go wrong, and nothing may be left behind."""

from functools import partial
from pathlib import Path

import click
import trio
from msgspec import Struct

from bench.corpus import Corpus
from bench.driver import Call, Tally, ask, at_rate
from bench.faults import Fault, inject
from bench.options import COUNT, POSITIVE, out_option
from bench.questions import RECALL, Question, draw
from bench.report import Report, Row, Table, run
from bench.server import Sample, serve, throwaway
from bench.subjects import Subject

GAP_SECONDS = 0.5


class Figures(Struct, frozen=True):
    tally: Tally
    kills: list[Fault]
    memory: list[Sample]
    restarts: float
    replays: float
    orphans: int


async def measure(
    subject: Subject, questions: list[Question], kills: int, rate: float, *, paced: bool = False
) -> Figures:
    """If `paced`, the gap before a kill starts once a call sent after the last one has ended."""
    probes: list[Call] = []

    async def probe() -> None:
        probes.append(await ask(server.client, questions[0], trio.current_time()))

    done: list[Fault] = []
    memory: list[Sample] = []
    longest = 60 + 10 * GAP_SECONDS * kills  # reached only if workers stop coming back
    async with serve(subject) as server:
        await server.settle()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.follow, memory, GAP_SECONDS)
            nursery.start_soon(
                inject, server.pid, ["kill"], GAP_SECONDS, done, kills, probe if paced else None
            )
            calls = await at_rate(
                server.client, questions, rate, longest, until=lambda: len(done) == kills
            )
            nursery.cancel_scope.cancel()
        await server.settle()
        metrics = await server.metrics()
        orphans = await server.kill_and_count_orphans()
    counted = (metrics["pondpool_worker_restarts_total"], metrics["pondpool_call_replays_total"])
    return Figures(Tally.of([*calls, *probes]), done, memory, *counted, orphans)


@click.command()
@click.option("--messages", type=COUNT, default="100k", show_default=True)
@click.option("--kills", type=click.IntRange(1), default=100, show_default=True)
@click.option("--rate", type=POSITIVE, default=100, show_default=True, help="Calls a second.")
@out_option
def main(messages: int, kills: int, rate: float, out: Path) -> None:
    """SIGKILL a worker every half second, while calls arrive."""
    report, corpus = Report("kills", out), Corpus.of(messages)
    with throwaway(corpus) as subject:
        figures = run(partial(measure, subject, draw(corpus, RECALL, 500), kills, rate))
    tally = figures.tally
    rows = [
        Row("Workers killed", [f"{len(figures.kills)}"], f"{kills}", len(figures.kills) == kills),
        Row("Restarts and replays in /metrics", [f"{figures.restarts:g}, {figures.replays:g}"]),
        Row("Right answers", [f"{tally.right:,}"]),
        Row("Failed or wrong", [f"{tally.bad}"], "0", not tally.bad),
        Row("Refused", [f"{tally.refused}"], "0", not tally.refused),
        Row("p50 / p99 / max (ms)", [f"{tally.latency} / {tally.latency.max_ms:,.1f}"]),
        Row("Orphans", [f"{figures.orphans}"], "0", not figures.orphans),
    ]
    orphans = [f"{figures.orphans} processes outlived the service"] if figures.orphans else []
    table = Table(f"Kills at {rate:g} calls a second", [subject.name], rows)
    report.finish([table], figures, tally.problems + orphans)
