"""Import, disk, latency and rate at growing sizes, beside pond and agentsview."""

import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from msgspec import Struct, field

from bench import plots
from bench.corpus import Corpus, transcripts
from bench.driver import Tally, in_bursts, one_by_one, sustainable_rate
from bench.lineup import Lineup, all_of, describe
from bench.options import COUNT, FOLDER, POSITIVE, abbreviate, out_option
from bench.processes import MIB, Run, folder_bytes
from bench.questions import KINDS, SEARCHES, Question, documented_sql, draw
from bench.real_text import History
from bench.report import Report, Row, Table, problems_in, run, say, workspace
from bench.server import IDLE_SECONDS, Idle, serve
from bench.stats import Latency
from bench.subjects import PONDPOOL, Agentsview, Builtin, Pond, Subject

SUBJECTS = (Builtin, Pond, Agentsview)
MIDDLE, LARGE = 100_000, 1_000_000
"""The sizes that the targets name."""
WARM_UP = 20
SHELL_SEARCHES = 10
EXAMPLE_RUNS = 5

# kind: (its row, the most that its median may take at the large size, in ms)
SEARCH_ROWS = {
    "rare": ("Rare word", 5),
    "common": ("Common word", 5),
    "three": ("Three words", 5),
    "ten": ("Ten words", 10),
    "question": ("A question", 10),
}
PAGE_ROWS = {"session": "Session page", "message": "Message"}
OTHER_ROWS = {"planted": "Word in one message", "commonest": "One of the ten commonest words"}
BURSTS, SHELL, EXAMPLE = "bursts", "shell", "example"
REAL_SEARCHES = {"rare": 1, "common": 1, "three": 2}

Asked = dict[str, list[Question]]
Prepare = Callable[[Path, int, int], Asked]
"""Writes so many messages into a home folder, and draws so many questions of each kind."""


class Plan(Struct, frozen=True):
    calls: int
    seconds: float
    idle_seconds: float
    rate_at: int
    idle_at: int


class Figures(Struct):
    imported: Run
    disk_bytes: int
    source_bytes: int
    tallies: dict[str, Tally] = field(default_factory=dict)
    shell: Latency | None = None
    rate: float | None = None
    sweep: dict[float, Tally] = field(default_factory=dict)
    idle: Idle | None = None
    load_average: float = 0

    @property
    def problems(self) -> list[str]:
        return problems_in([*self.tallies.values(), *self.sweep.values()])


async def _query(subject: Subject, asked: Asked, size: int, plan: Plan, figures: Figures) -> None:
    async with serve(subject) as server:
        await server.settle()
        for kind, questions in asked.items():
            if not (own := server.own(questions)):
                continue
            if kind == EXAMPLE:  # too slow to warm up, or to cut short
                figures.tallies[kind] = Tally.of(await one_by_one(server.client, own))
                continue
            await one_by_one(server.client, own[:WARM_UP], plan.seconds / 4)
            if kind == BURSTS:
                calls = await in_bursts(server.client, own[WARM_UP:], 10, plan.seconds)
            else:
                calls = await one_by_one(server.client, own[WARM_UP:], plan.seconds)
            figures.tallies[kind] = Tally.of(calls)
        if size == plan.rate_at:
            say(f"  {subject.name}: raising the rate until it fails")
            figures.rate, figures.sweep = await sustainable_rate(
                server.client, server.own(asked[BURSTS]), plan.seconds / 2
            )
        figures.load_average = os.getloadavg()[0]
        if size == plan.idle_at:
            say(f"  {subject.name}: idling")
            figures.idle = await server.idle(plan.idle_seconds)


def search_from_a_shell(subject: Subject, questions: list[Question]) -> Latency:
    seconds = []
    for question in questions:
        command = [*PONDPOOL, "search", question.arguments["query"]]
        began = time.perf_counter()
        done = subprocess.run(command, env=subject.environment(), capture_output=True, text=True)
        seconds.append(time.perf_counter() - began)
        if not question.accepts(done.stdout):
            raise click.ClickException(f"{command} said: {done.stdout[:300]}{done.stderr[-300:]}")
    return Latency.of(seconds)


def _invented(home: Path, size: int, calls: int) -> Asked:
    corpus = Corpus.of(size)
    corpus.write(home)
    kinds = [kind for kind in SEARCH_ROWS | OTHER_ROWS | PAGE_ROWS if kind in KINDS]
    asked = {kind: draw(corpus, {kind: 1}, WARM_UP + calls) for kind in kinds}
    asked[BURSTS] = draw(corpus, SEARCHES, WARM_UP + 5 * calls)
    return asked | {SHELL: asked["planted"][:SHELL_SEARCHES]}


def _real(history: History, home: Path, size: int, calls: int) -> Asked:
    history.write(home, size)
    questions = history.questions(size)
    asked = {SHELL: questions.draw({"rare": 1}, SHELL_SEARCHES)}
    asked |= {kind: questions.draw({kind: 1}, WARM_UP + calls) for kind in SEARCH_ROWS | PAGE_ROWS}
    asked[BURSTS] = questions.draw(REAL_SEARCHES, WARM_UP + 5 * calls)
    return asked | {EXAMPLE: [documented_sql()] * EXAMPLE_RUNS}


def _measure(
    size: int, work: Path, prepare: Prepare, plan: Plan, reuse: tuple[str, ...]
) -> Lineup[Figures]:
    say(f"{size:,} messages")
    asked = prepare(work / "home", size, plan.calls)
    from_a_shell = asked.pop(SHELL)
    measured = {}
    for subject in (kind(work) for kind in SUBJECTS if not kind.absence()):
        say(f"  {subject.name}: importing, then answering")
        imported = subject.first_import(reuse=subject.name in reuse)
        figures = Figures(imported, subject.disk_bytes(), folder_bytes(transcripts(subject.home)))
        run(partial(_query, subject, asked, size, plan, figures))
        if isinstance(subject, Builtin):
            figures.shell = search_from_a_shell(subject, from_a_shell)
        measured[subject.name] = figures
    return Lineup(SUBJECTS, measured)


def _import_rows(size: int, lineups: dict[int, Lineup[Figures]], most_disk: float) -> list[Row]:
    lineup = lineups[size]
    ours, row = lineup.ours, lineup.row

    def took(figures: Figures) -> float:
        return figures.imported.seconds

    linear = None
    if size == LARGE and MIDDLE in lineups:
        linear = took(ours) / LARGE <= 1.25 * took(lineups[MIDDLE].ours) / MIDDLE
    return [
        row(
            "First import (s)",
            lambda figures: f"{took(figures):,.1f}",
            "≤ pond, ≤ ⅕ of agentsview",
            all_of(lineup.at_most(took, 1 / 5, Agentsview), lineup.at_most(took, 1, Pond)),
        ),
        row(
            "Messages imported a second",
            lambda figures: f"{size / took(figures):,.0f}",
            "" if linear is None else "≥ 0.8× that at 100k",
            linear,
        ),
        row("Import CPU (s)", lambda figures: f"{figures.imported.cpu_seconds:,.1f}"),
        row(
            "Import, peak PSS (MiB)",
            lambda figures: f"{figures.imported.peak_pss_mib:,.0f}",
            "≤ 350",
            ours.imported.peak_pss_mib <= 350,
        ),
        row(
            "Disk (MiB, and × the source)",
            lambda it: f"{it.disk_bytes / MIB:,.0f} ({it.disk_bytes / it.source_bytes:.2f}×)",
            f"≤ {most_disk}×, ≤ pond",
            all_of(
                ours.disk_bytes <= most_disk * ours.source_bytes,
                lineup.at_most(lambda figures: figures.disk_bytes, 1, Pond),
            ),
        ),
    ]


def _latency_rows(size: int, lineups: dict[int, Lineup[Figures]]) -> list[Row]:
    lineup = lineups[size]

    def row(kind: str, name: str, target: str = "", met: bool | None = None) -> Row:
        return lineup.row(
            f"{name}, p50 / p99 (ms)",
            lambda figures: figures.tallies[kind].latency if kind in figures.tallies else None,
            *((target, met) if size == LARGE else ("", None)),
        )

    def median(kind: str, figures: Figures) -> float:
        return figures.tallies[kind].latency.p50_ms

    rows = []
    for kind, (name, limit) in SEARCH_ROWS.items():
        if kind not in lineup.ours.tallies:
            continue
        met = all_of(
            median(kind, lineup.ours) <= limit,
            lineup.at_most(partial(median, kind), 1 / 4, Pond),
            lineup.at_most(partial(median, kind), 1 / 2, Agentsview),
        )
        rows.append(row(kind, name, f"p50 ≤ {limit}, ¼ of pond, ½ of agentsview", met))
    rows += [row(kind, name) for kind, name in OTHER_ROWS.items() if kind in lineup.ours.tallies]
    for kind, name in PAGE_ROWS.items():
        took = median(kind, lineup.ours)
        flat = took <= 1.5 * median(kind, lineups[MIDDLE].ours) if MIDDLE in lineups else None
        rows.append(row(kind, name, "p50 ≤ 3, 1.5× that at 100k", all_of(took <= 3, flat)))
    if EXAMPLE in lineup.ours.tallies:
        met = lineup.at_most(partial(median, EXAMPLE), 1, Pond)
        rows.append(row(EXAMPLE, "The manual's SQL example", "p50 ≤ pond", met))
    tail = lineup.ours.tallies[BURSTS].latency.p99_ms
    return [*rows, row(BURSTS, "Ten searches at once", "p99 ≤ 50", tail <= 50)]


def _other_rows(size: int, lineup: Lineup[Figures]) -> list[Row]:
    ours, row = lineup.ours, lineup.row
    quick = ours.shell.p50_ms <= 300 if ours.shell else None
    rows = [
        row(
            "Shell search, p50 (ms)",
            lambda it: it.shell and f"{it.shell.p50_ms:.0f}",
            "≤ 300",
            quick,
        )
    ]
    if ours.rate is not None:
        pond = lineup.figures.get(Pond.name)
        rows.append(
            row(
                "Searches a second with p99 ≤ 50 ms",
                lambda figures: f"{figures.rate:,.0f}",
                "≥ 2× pond" if size == MIDDLE else "",
                ours.rate >= max(1, 2 * (pond.rate or 0)) if pond and size == MIDDLE else None,
            )
        )
    if ours.idle:

        def pss(figures: Figures) -> float:
            assert figures.idle
            return figures.idle.usage.pss_mib

        lean = all_of(pss(ours) <= 95, lineup.at_most(pss, 1 / 2 if size == LARGE else 1, Pond))
        rows += [
            row(
                f"Idle PSS, {ours.idle.after_seconds:g} s after use (MiB)",
                lambda figures: f"{pss(figures):,.0f}",
                "≤ 95, ½ of pond" if size == LARGE else "≤ 95, below pond",
                lean,
            ),
            row(
                "Idle CPU (%)",
                lambda figures: figures.idle and f"{figures.idle.cpu_percent:.2f}",
                "≤ 0.1",
                round(ours.idle.cpu_percent, 2) <= 0.1,
            ),
        ]
    loads = row(
        "Load average: import, calls",
        lambda figures: f"{figures.imported.load_average:.1f}, {figures.load_average:.1f}",
    )
    return [*rows, loads]


def _table(size: int, lineups: dict[int, Lineup[Figures]], most_disk: float) -> Table:
    rows = _import_rows(size, lineups, most_disk) + _latency_rows(size, lineups)
    rows += _other_rows(size, lineups[size])
    return lineups[size].table(f"{abbreviate(size)} messages", rows)


@click.command()
@click.argument("sizes", type=COUNT, nargs=-1)
@click.option(
    "--real",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Grow the Claude Code history in this home folder, in place of invented words.",
)
@click.option("--calls", type=click.IntRange(2), default=200, show_default=True, help="Per kind.")
@click.option("--seconds", type=POSITIVE, default=8, show_default=True, help="At most, per kind.")
@click.option("--idle-seconds", type=POSITIVE, default=IDLE_SECONDS, show_default=True)
@click.option(
    "--work", type=FOLDER, help="Keep the corpora and stores here (1M: 4 GiB, or 8 of real text)."
)
@click.option(
    "--reuse",
    type=click.Choice([kind.name for kind in SUBJECTS]),
    multiple=True,
    help="Keep this subject's stores under --work, and their import figures.",
)
@out_option
def main(
    sizes: tuple[int, ...],
    real: Path | None,
    calls: int,
    seconds: float,
    idle_seconds: float,
    work: Path | None,
    reuse: tuple[str, ...],
    out: Path,
) -> None:
    """Measure each of SIZES (default: 10k 100k 1M), beside the peers that are on PATH.

    The sustainable rate is found at the size nearest 100k, and idling is measured at the largest.
    """
    chosen = sorted(set(sizes)) or [10_000, MIDDLE, LARGE]
    rate_at = min(chosen, key=lambda size: abs(size - MIDDLE))
    plan, report = Plan(calls, seconds, idle_seconds, rate_at, chosen[-1]), Report("scale", out)
    prepare: Prepare = partial(_real, History(real)) if real else _invented
    with workspace(work) as top:
        notes = [describe(kind(top)) for kind in SUBJECTS]
        lineups = {
            size: _measure(size, top / abbreviate(size), prepare, plan, reuse) for size in chosen
        }
    notes += [f"{name}'s import figures may be from an earlier run" for name in reuse]
    plots.latency_by_rate(
        report.plot_path("rate"),
        f"Searches over {abbreviate(rate_at)} messages",
        {name: figures.sweep for name, figures in lineups[rate_at].figures.items()},
    )
    # A peer's wrong answers are findings, and are left out of its times. Ours are failures.
    notes += [
        f"{name} at {abbreviate(size)} gave wrong answers, such as: {problems[0][:200]!r}"
        for size, lineup in lineups.items()
        for name, figures in lineup.figures.items()
        if figures is not lineup.ours and (problems := figures.problems)
    ]
    report.finish(
        [_table(size, lineups, most_disk=0.4 if real else 0.8) for size in chosen],
        {size: lineup.figures for size, lineup in lineups.items()},
        [problem for lineup in lineups.values() for problem in lineup.ours.problems],
        notes,
    )
