"""The few figures that a change to the service is most likely to move, in one short run."""

import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click
import trio

from bench.client import open_client
from bench.corpus import Corpus
from bench.driver import Call, Tally, ask, at_rate, in_bursts
from bench.options import COUNT, POSITIVE, out_option
from bench.proof import KILL_GAP_SECONDS
from bench.questions import SEARCHES, Question, draw
from bench.report import Report, Row, Table, run
from bench.scale import search_from_a_shell
from bench.server import IDLE_SECONDS, serve, throwaway
from bench.subjects import PONDPOOL, Subject

RATE = 350
RATE_SECONDS = 8
REPEATS = 7


async def _starts(subject: Subject, questions: Sequence[Question]) -> list[Call]:
    """Time `pondpool mcp` from its start to its first answer."""
    calls = []
    for question in questions[:REPEATS]:
        started = trio.current_time()
        async with open_client([*PONDPOOL, "mcp"], subject.environment()) as client:
            calls.append(await ask(client, question, started))
    return calls


def _bridged_starts(subject: Subject, questions: Sequence[Question]) -> list[Call]:
    command = [*PONDPOOL, "serve", "--port", "0"]
    with subprocess.Popen(command, env=subject.environment(), stderr=subprocess.PIPE) as service:
        try:
            assert service.stderr
            service.stderr.readline()  # it says where it serves
            time.sleep(2)  # for its first sync
            return run(partial(_starts, subject, questions))
        finally:
            service.terminate()


async def _in_use(
    subject: Subject, questions: list[Question], idle_seconds: float
) -> tuple[list[Call], list[Call], float]:
    async with serve(subject) as server:
        await server.settle()
        after_kills = []
        for question in questions[:REPEATS]:
            await trio.sleep(KILL_GAP_SECONDS)
            after_kills.append(await server.kill_workers_and_ask(question))
        await in_bursts(server.client, questions, 10)
        loaded = await at_rate(server.client, questions, RATE, RATE_SECONDS)
        await trio.sleep(idle_seconds)
        return after_kills, loaded, (await server.usage()).pss_mib


@click.command(help=__doc__)
@click.option("--messages", type=COUNT, default="100k", show_default=True)
@click.option("--idle-seconds", type=POSITIVE, default=IDLE_SECONDS, show_default=True)
@out_option
def main(messages: int, idle_seconds: float, out: Path) -> None:
    report, corpus = Report("targets", out), Corpus.of(messages)
    questions = draw(corpus, SEARCHES, 500)
    with throwaway(corpus) as subject:
        shell = search_from_a_shell(subject, draw(corpus, {"planted": 1}, 10))
        cold = Tally.of(run(partial(_starts, subject, questions)))
        bridged = Tally.of(_bridged_starts(subject, questions))
        after_kills, under_load, idle = run(partial(_in_use, subject, questions, idle_seconds))
    killed, loaded = Tally.of(after_kills), Tally.of(under_load)

    def at_most(measure: str, figure: float, limit: int) -> Row:
        return Row(measure, [f"{figure:,.0f}"], f"≤ {limit}", figure <= limit)

    rows = [
        at_most(f"Idle PSS, {idle_seconds:g} s after use (MiB)", idle, 95),
        at_most("Workers killed to next answer, max (ms)", killed.latency.max_ms, 250),
        at_most("Shell search, p50 (ms)", shell.p50_ms, 300),
        at_most(f"At {RATE} searches a second, p99 (ms)", loaded.latency.p99_ms, 50),
        at_most(f"At {RATE} searches a second, refused", loaded.refused, 0),
        Row(f"At {RATE} searches a second, right a second", [f"{loaded.right_per_second:.0f}"]),
        at_most("A bridge's start to its first answer, p50 (ms)", bridged.latency.p50_ms, 200),
        Row("A cold start to the first answer, p50 (ms)", [f"{cold.latency.p50_ms:,.0f}"]),
    ]
    tallies = {"cold": cold, "bridged": bridged, "killed": killed, "loaded": loaded}
    problems = [problem for tally in tallies.values() for problem in tally.problems]
    table = Table(f"{messages:,} messages", [subject.name], rows)
    report.finish([table], tallies | {"shell": shell, "idle_pss_mib": idle}, problems)
