"""Repeat the figures that pond's OpenClaw plugin publishes, on a corpus of the same size."""

from functools import partial
from pathlib import Path

import click
import trio
from msgspec import Struct

from bench import plots
from bench.corpus import Corpus
from bench.driver import Call, Tally, ask, in_bursts, one_by_one
from bench.faults import workers_of
from bench.lineup import Lineup, all_of, describe
from bench.meaning import Meaning, measure_meaning
from bench.options import POSITIVE, out_option
from bench.processes import MIB, Run, tree
from bench.questions import RECALL, Question, draw
from bench.report import Report, Row, Table, problems_in, run, say, workspace
from bench.server import IDLE_SECONDS, Idle, Sample, Server, serve
from bench.subjects import Builtin, OverPond, Pond, Subject

CORPUS = Corpus(messages=3105, sessions=221)
SUBJECTS = (Builtin, OverPond, Pond)
KILL_GAP_SECONDS = 1


class Check(Struct, frozen=True):
    """A figure from /metrics, beside the same figure as seen from outside."""

    name: str
    reported: float
    observed: float
    tolerance: float = 0

    @property
    def agrees(self) -> bool:
        return abs(self.reported - self.observed) <= self.tolerance


class Figures(Struct):
    imported: Run
    disk_bytes: int
    first: Call
    singly: list[Call]
    ten_at_once: list[Call]
    after_kills: list[Call]
    checks: list[Check]
    reported_respawn_seconds: float | None
    memory: list[Sample]
    idle: Idle
    orphans: int


async def measure(
    subject: Subject, imported: Run, questions: list[Question], kills: int, idle_seconds: float
) -> Figures:
    started = trio.current_time()
    async with serve(subject) as server, trio.open_nursery() as nursery:
        first = await ask(server.client, questions[0], started)
        await server.settle()
        memory = [Sample(trio.current_time(), await server.usage())]
        singly = await one_by_one(server.client, questions)
        ten_at_once = await in_bursts(server.client, questions, 10)
        nursery.start_soon(server.follow, memory, 0.5)  # only now, as it would slow the calls
        after_kills, checks, respawn = [], [], None
        if subject.has_metrics:
            for question in questions[:kills]:
                await trio.sleep(KILL_GAP_SECONDS)
                after_kills.append(await server.kill_workers_and_ask(question))
            await server.settle()
            metrics = await server.metrics()
            checks = _cross_check(server, metrics, 1 + 2 * len(questions) + len(after_kills))
            respawns = "pondpool_worker_respawn_seconds"
            respawn = metrics[f"{respawns}_sum"] / max(1, metrics[f"{respawns}_count"])
            await in_bursts(server.client, questions, 10)  # so that the new workers are used ones
        idle = await server.idle(idle_seconds)
        orphans = await server.kill_and_count_orphans()
        nursery.cancel_scope.cancel()
    calls = (first, singly, ten_at_once, after_kills)
    return Figures(imported, subject.disk_bytes(), *calls, checks, respawn, memory, idle, orphans)


def _cross_check(server: Server, metrics: dict[str, float], calls: int) -> list[Check]:
    service, workers = tree(server.pid)[0], workers_of(server.pid)
    rss = sum(process.memory_info().rss for process in (service, *workers)) / MIB
    cpu = sum(sum(process.cpu_times()[:2]) for process in (service, *workers))

    def reported(name: str) -> float:
        return metrics[f"process_{name}"] + metrics[f"pondpool_worker_{name}"]

    return [
        Check("RSS (MiB)", reported("resident_memory_bytes") / MIB, rss, tolerance=0.05 * rss),
        Check("CPU (s)", reported("cpu_seconds_total"), cpu, tolerance=0.1 + 0.05 * cpu),
        Check("Workers", metrics["pondpool_workers"], len(workers)),
        Check("Calls", metrics["pondpool_calls_total"], calls),
    ]


def _table(lineup: Lineup[Figures], meaning: Lineup[Meaning] | None, idle_seconds: float) -> Table:
    ours, row = lineup.ours, lineup.row

    def respawn(figures: Figures) -> str | None:
        latency = Tally.of(figures.after_kills).latency
        return f"{latency.p50_ms:,.0f} / {latency.max_ms:,.0f}" if figures.after_kills else None

    rows = [
        row(
            f"Idle PSS, {idle_seconds:g} s after use (MiB)",
            lambda figures: f"{figures.idle.usage.pss_mib:.0f}",
            "≤ 95, below pond",
            all_of(
                ours.idle.usage.pss_mib <= 95,
                lineup.at_most(lambda figures: figures.idle.usage.pss_mib, 1, Pond),
            ),
        ),
        row("Idle RSS, summed (MiB)", lambda figures: f"{figures.idle.usage.rss_mib:.0f}"),
        row(
            "Idle CPU (%)",
            lambda figures: f"{figures.idle.cpu_percent:.2f}",
            "≤ 0.1",
            round(ours.idle.cpu_percent, 2) <= 0.1,
        ),
        row("Disk (MiB)", lambda figures: f"{figures.disk_bytes / MIB:.1f}"),
        row("First import (s)", lambda figures: f"{figures.imported.seconds:.1f}"),
        row("Start to first answer (ms)", lambda figures: f"{1000 * figures.first.seconds:,.0f}"),
        row("One call, p50 / p99 (ms)", lambda figures: Tally.of(figures.singly).latency),
        row("Ten at once, p50 / p99 (ms)", lambda figures: Tally.of(figures.ten_at_once).latency),
        row(
            "Workers killed to next answer, p50 / max (ms)",
            respawn,
            "≤ 250",
            Tally.of(ours.after_kills).latency.max_ms <= 250,
        ),
        row(
            "Mean respawn in /metrics (ms)",
            lambda figures: (took := figures.reported_respawn_seconds) and f"{1000 * took:,.0f}",
        ),
        row("Orphans after SIGKILL", lambda figures: figures.orphans, "0", not ours.orphans),
    ]
    if meaning:
        rows += [
            meaning.row("Vector burst, peak PSS (MiB)", lambda it: f"{it.peak_pss_mib:.0f}"),
            meaning.row("Vector search, p50 / p99 (ms)", lambda it: it.tally.latency),
            meaning.row(
                f"PSS {idle_seconds:g} s after the burst (MiB)", lambda it: f"{it.rest_pss_mib:.0f}"
            ),
        ]
    return lineup.table(f"{CORPUS.messages:,} messages in {CORPUS.sessions} sessions", rows)


def _checks_table(figures: dict[str, Figures]) -> Table:
    rows = [
        Row(f"{name}: {check.name}", [f"{check.reported:.5g}", f"{check.observed:.5g}"])
        for name, each in figures.items()
        for check in each.checks
    ]
    return Table("Cross-check", ["/metrics", "psutil and the client"], rows)


def _wrong_answers(figures: Figures) -> list[str]:
    calls = [figures.first, *figures.singly, *figures.ten_at_once, *figures.after_kills]
    return problems_in([Tally.of(calls)])


def _problems(name: str, figures: Figures) -> list[str]:
    return [
        *([] if name == Pond.name else _wrong_answers(figures)),
        *(f"{name}: /metrics is off: {check}" for check in figures.checks if not check.agrees),
        *([f"{name} left {figures.orphans} orphans"] if figures.orphans else []),
    ]


@click.command()
@click.option("--calls", type=click.IntRange(10), default=500, show_default=True)
@click.option("--kills", type=click.IntRange(1), default=10, show_default=True)
@click.option("--idle-seconds", type=POSITIVE, default=IDLE_SECONDS, show_default=True)
@click.option("--vector", is_flag=True, help="Also search by meaning, which downloads models.")
@out_option
def main(calls: int, kills: int, idle_seconds: float, vector: bool, out: Path) -> None:
    """Measure the built-in engine, pondpool over pond, and bare pond, one after another."""
    report, questions = Report("proof", out), draw(CORPUS, RECALL, calls)
    figures: dict[str, Figures] = {}
    meanings: dict[str, Meaning] = {}
    with workspace() as work:
        CORPUS.write(work / "home")
        subjects = [kind(work) for kind in SUBJECTS]
        notes = [describe(subject) for subject in subjects]
        for subject in (subject for subject in subjects if not subject.absence()):
            say(f"{subject.name}: importing, calling, killing, then idling")
            steps = partial(measure, subject, subject.first_import(), questions, kills)
            figures[subject.name] = run(partial(steps, idle_seconds))
            if vector:
                try:
                    meanings[subject.name] = measure_meaning(subject, CORPUS, idle_seconds)
                except click.ClickException as error:
                    notes.append(f"{subject.name} has no vector figures: {error.message[-200:]!r}")
    plots.latency_by_percentile(
        report.plot_path("latency"),
        "Ten calls at once",
        {name: [call.seconds for call in each.ten_at_once] for name, each in figures.items()},
    )
    plots.memory_over_time(
        report.plot_path("memory"),
        "Calls, kills, then rest",
        {name: each.memory for name, each in figures.items()},
        {name: [call.due for call in each.after_kills] for name, each in figures.items()},
    )
    # pond's own wrong answers are findings. Ours are failures.
    if Pond.name in figures:
        notes += [f"pond alone: {wrong[:200]!r}" for wrong in _wrong_answers(figures[Pond.name])]
    meaning = Lineup(SUBJECTS, meanings) if Builtin.name in meanings else None
    report.finish(
        [_table(Lineup(SUBJECTS, figures), meaning, idle_seconds), _checks_table(figures)],
        {"words": figures, "meaning": meanings},
        [problem for name, each in figures.items() for problem in _problems(name, each)]
        + problems_in(each.tally for each in meanings.values()),
        notes,
    )
