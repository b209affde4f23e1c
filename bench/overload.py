"""Offer three times what the service can sustain: it should refuse quickly, and recover."""

from functools import partial
from pathlib import Path

import click
import trio
from msgspec import Struct

from bench.corpus import Corpus
from bench.driver import SUSTAINED_P99_MS, Tally, at_rate, sustainable_rate
from bench.options import COUNT, POSITIVE, out_option
from bench.questions import SEARCHES, Question, draw
from bench.report import Report, Row, Table, problems_in, run, say
from bench.server import Sample, serve, throwaway
from bench.stats import Latency
from bench.subjects import Subject

FACTOR = 3
RECOVERY_SECONDS = 2
QUICK_MS = 100
FLAT = 1.1


class Figures(Struct, frozen=True):
    sustainable: float
    before: Tally
    during: Tally
    refusals: Latency
    after: Tally
    memory: list[Sample]


async def measure(subject: Subject, questions: list[Question], seconds: float) -> Figures:
    memory: list[Sample] = []
    async with serve(subject) as server:
        offer = partial(at_rate, server.client, questions)
        await server.settle()
        sustainable, _ = await sustainable_rate(server.client, questions, seconds / 5)
        calm = max(10, sustainable / 4)
        say(f"it sustains {sustainable:,.0f} searches a second")
        before = await offer(calm, seconds / 5)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.follow, memory, seconds / 20)
            ends = trio.current_time() + seconds
            during = await offer(FACTOR * max(10, sustainable), seconds)
            nursery.cancel_scope.cancel()
        # Due at a fixed time, so that a backlog cannot buy itself time to drain.
        after = await offer(calm, seconds / 5, start=ends + RECOVERY_SECONDS)
    refusals = Latency.of([call.seconds for call in during if call.outcome == "refused"])
    return Figures(
        sustainable, Tally.of(before), Tally.of(during), refusals, Tally.of(after), memory
    )


@click.command()
@click.option("--messages", type=COUNT, default="100k", show_default=True)
@click.option("--seconds", type=POSITIVE, default=20, show_default=True, help="Of overload.")
@out_option
def main(messages: int, seconds: float, out: Path) -> None:
    """Find the sustainable rate of searches, then offer three times that."""
    report, corpus = Report("overload", out), Corpus.of(messages)
    with throwaway(corpus) as subject:
        figures = run(partial(measure, subject, draw(corpus, SEARCHES, 500), seconds))
    before, during, after = figures.before, figures.during, figures.after
    memory = [sample.usage.pss_mib for sample in figures.memory]
    half = (len(memory) + 1) // 2
    early, late = max(memory[:half]), max(memory[-half:])
    normal = after.sustained and after.latency.p50_ms <= 1.5 * before.latency.p50_ms
    rows = [
        Row("Sustainable searches a second", [f"{figures.sustainable:,.0f}"]),
        Row("Right answers a second under overload", [f"{during.right_per_second:,.0f}"]),
        Row("Right, refused", [f"{during.right:,}, {during.refused:,}"]),
        Row("Failed or wrong", [f"{during.bad}"], "0", not during.bad),
        Row("Right answers, p50 / p99 (ms)", [f"{during.latency}"]),
        Row(
            "Refusals, p50 / p99 (ms)",
            [f"{figures.refusals}"],
            f"p99 ≤ {QUICK_MS}",
            figures.refusals.p99_ms <= QUICK_MS,
        ),
        Row(
            "Peak PSS: at the start, first half, second half (MiB)",
            [f"{memory[0]:.0f}, {early:.0f}, {late:.0f}"],
            f"second ≤ {FLAT}× first",
            late <= FLAT * early,
        ),
        Row("Before, p50 / p99 (ms)", [f"{before.latency}"]),
        Row(
            f"From {RECOVERY_SECONDS} s after, p50 / p99 (ms)",
            [f"{after.latency}"],
            f"p50 ≤ 1.5× before, p99 ≤ {SUSTAINED_P99_MS}",
            normal,
        ),
    ]
    table = Table(f"{FACTOR}× the sustainable rate for {seconds:g} s", [subject.name], rows)
    report.finish([table], figures, problems_in([before, during, after]))
