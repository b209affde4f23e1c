"""How soon an append is searchable, what a huge file costs, and what a sync with no news does."""

import itertools
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

import click
import msgspec
import trio
from msgspec import Struct

from bench.client import Client
from bench.corpus import Corpus
from bench.options import COUNT, abbreviate, out_option
from bench.processes import Run
from bench.report import Report, Row, Table, run, say, workspace
from bench.server import serve, throwaway
from bench.stats import Latency
from bench.subjects import PONDPOOL, Builtin, Subject

STEADY_APPENDS_A_SECOND = 50
_POLL_SECONDS = 0.01
_GAP_SECONDS = 0.23  # out of step with any round interval in the service
_COLD_GAP_SECONDS = 1.53
_PATIENCE_SECONDS = 60
_IDLE_SYNCS = 11


class Figures(Struct, frozen=True):
    quiet: Latency
    steady: Latency
    cold: Latency
    large_file: Run
    large_file_bytes: int
    idle_sync: Latency


class Impatient(Builtin):
    """Its syncer has exited before each append, as after any pause in real use."""

    def environment(self) -> dict[str, str]:
        return super().environment() | {"PONDPOOL_POOL_IDLE_SECONDS": "0.3"}


async def time_appends(
    subject: Subject, corpus: Corpus, appends: int, problems: list[str]
) -> tuple[Latency, Latency, Latency]:
    """Alone, while other sessions are written to without a pause, and with no syncer running."""
    turns = itertools.count()

    async def probe(client: Client, gap: float = _GAP_SECONDS) -> Latency:
        seconds = []
        for _ in range(appends):
            await trio.sleep(gap)
            word, began = corpus.append(subject.home, 0, next(turns)), trio.current_time()
            if await appears(client, word, corpus.session_id(0)):
                seconds.append(trio.current_time() - began)
            else:
                problems.append(f"{word} was appended, and never found")
        return Latency.of(seconds)

    async def write_steadily() -> None:
        for turn in turns:
            corpus.append(subject.home, turn % min(corpus.sessions, 8), turn)
            await trio.sleep(1 / STEADY_APPENDS_A_SECOND)

    async with serve(subject) as server:
        await server.settle()
        quiet = await probe(server.client)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(write_steadily)
            steady = await probe(server.client)
            nursery.cancel_scope.cancel()
    async with serve(Impatient(subject.home.parent)) as server:
        await server.settle()
        cold = await probe(server.client, _COLD_GAP_SECONDS)
    return quiet, steady, cold


async def appears(client: Client, word: str, session_id: str) -> bool:
    with trio.move_on_after(_PATIENCE_SECONDS):
        while True:
            # In quotes, so that no spelling correction can find another word.
            if session_id in (await client.call("pond_search", {"query": f'"{word}"'})).text:
                return True
            await trio.sleep(_POLL_SECONDS)
    return False


def import_large_file(messages: int, problems: list[str]) -> tuple[Run, int]:
    corpus = Corpus.of(messages)
    with workspace() as work:
        say(f"writing and importing one file of {messages:,} messages")
        subject = Builtin(work)
        corpus.write(subject.home)
        first, *others = (corpus.path(subject.home, number) for number in range(corpus.sessions))
        with first.open("ab") as whole:
            for path in others:
                with path.open("rb") as piece:
                    shutil.copyfileobj(piece, whole)
                path.unlink()
        measured = subject.first_import()
        counted = _json(subject, "sql", "SELECT count(*) FROM messages")["rows"]
        if counted != [[messages]]:
            problems.append(f"the large file gave {counted} messages, not {messages}")
        return measured, first.stat().st_size


def time_idle_syncs(files: int, problems: list[str]) -> Latency:
    """The whole command, from the start of Python."""
    seconds = []
    with throwaway(Corpus(4 * files, files)) as subject:
        for _ in range(_IDLE_SYNCS):
            began = time.perf_counter()
            if records := _json(subject, "sync")["records"]:
                problems.append(f"a sync with nothing new read {records} records")
            seconds.append(time.perf_counter() - began)
    return Latency.of(seconds)


def _json(subject: Subject, *arguments: str) -> dict[str, object]:
    printed = subprocess.check_output([*PONDPOOL, *arguments, "--json"], env=subject.environment())
    return msgspec.json.decode(printed, type=dict[str, object])


@click.command()
@click.option("--messages", type=COUNT, default="100k", show_default=True, help="Before appends.")
@click.option("--appends", type=COUNT, default="100", show_default=True)
@click.option("--large", type=COUNT, default="1M", show_default=True, help="Messages of 1 KB.")
@click.option("--files", type=COUNT, default="5k", show_default=True, help="For the idle sync.")
@out_option
def main(messages: int, appends: int, large: int, files: int, out: Path) -> None:
    """Time appends until they are searchable, one huge file, and a sync with nothing new."""
    report, corpus = Report("ingest", out), Corpus.of(messages)
    problems: list[str] = []
    with throwaway(corpus) as subject:
        quiet, steady, cold = run(partial(time_appends, subject, corpus, appends, problems))
    idle = time_idle_syncs(files, problems)
    big, size = import_large_file(large, problems)

    def append_row(when: str, took: Latency) -> Row:
        measure = f"Append to searchable at {abbreviate(messages)}, {when}: p50 / p99 (ms)"
        return Row(measure, [f"{took}"], "300 / 1,000", took.p50_ms <= 300 and took.p99_ms <= 1000)

    one_file = f"One file of {size / 1e6:,.0f} MB"
    rows = [
        append_row("alone", quiet),
        append_row(f"among {STEADY_APPENDS_A_SECOND} a second", steady),
        append_row("after the syncer has exited", cold),
        Row(f"{one_file}: PSS (MiB)", [f"{big.peak_pss_mib:.0f}"], "300", big.peak_pss_mib < 300),
        Row(f"{one_file}: lines a second", [f"{large / big.seconds:,.0f}"]),
        Row(
            f"`pondpool sync` over {files:,} unchanged files: p50 (ms)",
            [f"{idle.p50_ms:.0f}"],
            "300",
            idle.p50_ms < 300,
        ),
    ]
    figures = Figures(quiet, steady, cold, big, size, idle)
    report.finish([Table("Ingest", [subject.name], rows)], figures, problems)
