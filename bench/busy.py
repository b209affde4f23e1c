"""Appends and kills while other programs want every core, as they do beside a compiler."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import click
import psutil
import trio
from msgspec import Struct

from bench import kills as killing
from bench.corpus import Corpus
from bench.faults import workers_of
from bench.ingest import Impatient, appears
from bench.options import COUNT, POSITIVE, abbreviate, out_option
from bench.questions import RECALL, draw
from bench.report import Report, Row, Table, run, say
from bench.server import serve, throwaway
from bench.stats import Latency
from bench.subjects import Builtin, Subject

LOOPS = 2 * (os.cpu_count() or 1)

# Linux shares the CPU between sessions first, and heeds niceness only within one. So the shell
# that becomes the service starts the loops. They are not its children, but end when it does.
_LOOP = "(while kill -0 $$; do :; done &) </dev/null >/dev/null 2>&1\n"


class Figures(Struct, frozen=True):
    loops: int
    appends: Latency
    kills: killing.Figures


class Crowded(Builtin):
    """The built-in engine, with busy loops in its own session."""

    def serve_command(self, metrics_port: int) -> list[str]:
        return ["sh", "-c", f'{_LOOP * LOOPS}exec "$@"', "sh", *super().serve_command(metrics_port)]


class CrowdedAndCold(Crowded, Impatient):
    """The same, with a syncer that exits soon after each append."""


async def time_cold_appends(
    subject: Subject, corpus: Corpus, appends: int, problems: list[str]
) -> tuple[list[float], Latency]:
    """Return each loop's share of a core, and the time from append to searchable."""
    seconds, started = [], trio.current_time()
    async with serve(subject) as server:
        await server.settle()
        for turn in range(appends):
            # The one that stays is a reader.
            while len(workers_of(server.pid)) > 1:  # noqa: ASYNC110
                await trio.sleep(0.05)
            word, began = corpus.append(subject.home, 0, turn), trio.current_time()
            if not await appears(server.client, word, corpus.session_id(0)):
                problems.append(f"{word} was appended, and never found")
                break
            seconds.append(trio.current_time() - began)
        elapsed = trio.current_time() - started
        return [used / elapsed for used in cpu_of_loops(server.pid)], Latency.of(seconds)


def cpu_of_loops(session: int) -> list[float]:
    seconds = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            seen = os.getsid(process.pid), process.name(), process.status(), process.nice()
            if seen == (session, "sh", psutil.STATUS_RUNNING, 0):
                seconds.append(process.cpu_times().user + process.cpu_times().system)
    return seconds


@click.command()
@click.option("--messages", type=COUNT, default="100k", show_default=True)
@click.option("--appends", type=COUNT, default="100", show_default=True)
@click.option("--kills", type=click.IntRange(1), default=100, show_default=True)
@click.option("--rate", type=POSITIVE, default=20, show_default=True, help="Calls a second.")
@out_option
def main(messages: int, appends: int, kills: int, rate: float, out: Path) -> None:
    """Time appends with a cold syncer, then kill workers, beside two busy loops for each core."""
    report, corpus = Report("busy", out), Corpus.of(messages)
    problems: list[str] = []
    with throwaway(corpus) as subject:
        work = subject.home.parent
        say("killing workers")
        # A start may take longer than the gap here, and then no worker would live to answer.
        measure = partial(killing.measure, paced=True)
        killed = run(partial(measure, Crowded(work), draw(corpus, RECALL, 500), kills, rate))
        say(f"{killed.tally.bad} calls failed; appending")
        shares, took = run(
            partial(time_cold_appends, CrowdedAndCold(work), corpus, appends, problems)
        )
    tally, loops = killed.tally, len(shares)
    failed = tally.bad + tally.refused
    rows = [
        Row("Loops at nice 0 in the service's session", [f"{loops}"], f"{LOOPS}", loops >= LOOPS),
        Row("Cores that they got: few, if other sessions are busy too", [f"{sum(shares):.2f}"]),
        Row(
            "Append to searchable, cold syncer: p50 / p99 (ms)",
            [f"{took}"],
            "p99 3,000",
            took.count == appends and took.p99_ms <= 3000,
        ),
        Row("Workers killed", [f"{len(killed.kills)}"], f"{kills}", len(killed.kills) == kills),
        Row(f"Right answers, at {rate:g} calls a second", [f"{tally.right:,}"]),
        Row("Failed, wrong or refused", [f"{failed}"], "0", not failed),
        Row("Their p50 / p99 (ms)", [f"{tally.latency}"]),
    ]
    table = Table(f"A busy machine, at {abbreviate(messages)}", [subject.name], rows)
    report.finish([table], Figures(loops, took, killed), problems + tally.problems)
