"""Calls, appends and faults for a long time: nothing may leak, and no record may be lost."""

import itertools
import random
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
import trio
from msgspec import Struct

from bench import plots
from bench.corpus import Corpus
from bench.driver import Tally, ask, at_rate
from bench.faults import FAULTS, Fault, inject
from bench.options import COUNT, POSITIVE, out_option
from bench.processes import Usage
from bench.questions import RECALL, Question, draw, find
from bench.report import Report, Row, Table, run, say
from bench.server import Sample, Server, serve, throwaway
from bench.subjects import Subject

CATCH_UP_SECONDS = 60
SAMPLES = 360
FLAT = 1.1


class Plan(Struct, frozen=True):
    seconds: float
    rate: float
    append_every: float
    fault_every: float


class Figures(Struct, frozen=True):
    tally: Tally
    faults: list[Fault]
    memory: list[Sample]
    appended: int
    lost: list[str]
    orphans: int


async def _append(corpus: Corpus, home: Path, every: float, proofs: list[Question]) -> None:
    dice = random.Random(corpus.seed)
    for turn in itertools.count():
        session = dice.randrange(corpus.sessions)
        proofs.append(find(corpus.append(home, session, turn), corpus.session_id(session)))
        await trio.sleep(every)


async def _lost(server: Server, corpus: Corpus, proofs: list[Question]) -> list[str]:
    """The service has to catch up by itself. The count shows a record kept twice, too."""
    count = {"query": "SELECT count(*) AS messages FROM messages"}
    missing = [*proofs, Question("pond_sql", count, rf"\| {corpus.messages + len(proofs)} +\|")]
    end = trio.current_time() + CATCH_UP_SECONDS
    while True:
        calls = [await ask(server.client, question) for question in missing]
        missing = [it for it, call in zip(missing, calls, strict=True) if call.outcome != "right"]
        if not missing or trio.current_time() > end:
            return [call.problem or call.outcome for call in calls if call.outcome != "right"]
        await trio.sleep(0.5)


async def measure(
    subject: Subject, corpus: Corpus, questions: list[Question], plan: Plan
) -> Figures:
    faults: list[Fault] = []
    memory: list[Sample] = []
    proofs: list[Question] = []
    async with serve(subject) as server:
        await server.settle()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.follow, memory, max(0.1, plan.seconds / SAMPLES))
            nursery.start_soon(_append, corpus, subject.home, plan.append_every, proofs)
            nursery.start_soon(inject, server.pid, FAULTS, plan.fault_every, faults)
            calls = await at_rate(server.client, questions, plan.rate, plan.seconds)
            nursery.cancel_scope.cancel()
        lost = await _lost(server, corpus, proofs)
        orphans = await server.kill_and_count_orphans()
    return Figures(Tally.of(calls), faults, memory, len(proofs), lost, orphans)


def _drift(name: str, memory: Sequence[Sample], read: Callable[[Usage], float]) -> Row:
    """Medians of the second sixth, when caches have filled, and of the last."""
    sixth = max(1, len(memory) // 6)
    early, late = (
        statistics.median(read(sample.usage) for sample in part)
        for part in (memory[: 2 * sixth][-sixth:], memory[-sixth:])
    )
    shown = f"{early:.0f}, {late:.0f}"
    return Row(f"{name}: early, late", [shown], f"late ≤ {FLAT}× early", late <= FLAT * early)


@click.command()
@click.option("--messages", type=COUNT, default="100k", show_default=True)
@click.option("--minutes", type=POSITIVE, default=30, show_default=True)
@click.option("--rate", type=POSITIVE, default=20, show_default=True, help="Calls a second.")
@click.option("--append-every", type=POSITIVE, default=1, show_default=True, help="Seconds.")
@click.option("--fault-every", type=POSITIVE, default=15, show_default=True, help="Seconds.")
@out_option
def main(
    messages: int, minutes: float, rate: float, append_every: float, fault_every: float, out: Path
) -> None:
    """Serve calls while sessions grow, and workers are killed, frozen and reloaded in turn."""
    report, corpus = Report("soak", out), Corpus.of(messages)
    plan = Plan(60 * minutes, rate, append_every, fault_every)
    questions = draw(corpus, {**RECALL, "sql": 1}, 500)
    with throwaway(corpus) as subject:
        say(f"soaking for {minutes:g} minutes")
        figures = run(partial(measure, subject, corpus, questions, plan))
    tally, faults = figures.tally, Counter(fault.name for fault in figures.faults)
    rows = [
        Row("Kills, freezes, reloads", [", ".join(str(faults[name]) for name in FAULTS)]),
        Row("Right, refused", [f"{tally.right:,}, {tally.refused:,}"]),
        Row("Failed or wrong", [f"{tally.bad}"], "0", not tally.bad),
        Row("p50 / p99 (ms)", [f"{tally.latency}"]),
        Row(
            "Appended, lost",
            [f"{figures.appended:,}, {len(figures.lost)}"],
            "0 lost",
            not figures.lost,
        ),
        _drift("PSS (MiB)", figures.memory, lambda usage: usage.pss_mib),
        _drift("Descriptors", figures.memory, lambda usage: usage.descriptors),
        Row("Orphans", [f"{figures.orphans}"], "0", not figures.orphans),
    ]
    plots.memory_over_time(
        report.plot_path("memory"),
        "Calls, appends and faults",
        {subject.name: figures.memory},
        {subject.name: [fault.at for fault in figures.faults if fault.name == "kill"]},
    )
    orphans = [f"{figures.orphans} processes outlived the service"] if figures.orphans else []
    table = Table(f"{minutes:g} minutes at {rate:g} calls a second", [subject.name], rows)
    report.finish([table], figures, tally.problems + figures.lost + orphans)
