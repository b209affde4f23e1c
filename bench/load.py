"""An open-loop load generator for any MCP server."""

import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path

import click
import msgspec
import trio
from rich.console import Console
from rich.progress import Progress

from bench import plots
from bench.client import Client, open_client
from bench.corpus import Corpus
from bench.driver import Call, Tally, at_rate, one_by_one
from bench.faults import FAULTS, Fault, inject
from bench.http import open_http_client
from bench.options import COUNT, FOLDER, POSITIVE, out_option
from bench.questions import KINDS, RECALL, Question, draw, read_questions
from bench.report import Report, Row, Table, problems_in, run
from bench.server import throwaway
from bench.subjects import PONDPOOL

QUESTIONS = 500
WARM_UP_SECONDS = 1

Connect = Callable[[], AbstractAsyncContextManager[Client]]


class Plan(msgspec.Struct, frozen=True):
    rates: tuple[float, ...]
    seconds: float
    faults: tuple[str, ...]
    every: float


class Step(msgspec.Struct, frozen=True):
    rate: float
    tally: Tally
    faults: list[Fault]
    calls: list[Call]


async def sweep(connect: Connect, questions: Sequence[Question], plan: Plan) -> list[Step]:
    console = Console(stderr=True)
    async with connect() as client:
        await one_by_one(client, questions, min(WARM_UP_SECONDS, plan.seconds))
        with Progress(console=console, refresh_per_second=2) as progress:
            return [await _step(client, questions, rate, plan, progress) for rate in plan.rates]


async def _step(
    client: Client, questions: Sequence[Question], rate: float, plan: Plan, progress: Progress
) -> Step:
    bar = progress.add_task(f"{rate:g} calls a second", total=rate * plan.seconds)
    outcomes: Counter[str] = Counter()
    faults: list[Fault] = []

    def show() -> None:
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        progress.update(bar, completed=outcomes.total(), description=f"{rate:g}/s: {counts}")

    async def keep_showing() -> None:
        while True:
            await trio.sleep(0.5)
            show()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(keep_showing)
        if plan.faults and client.pid:
            nursery.start_soon(inject, client.pid, plan.faults, plan.every, faults)
        calls = await at_rate(
            client,
            questions,
            rate,
            plan.seconds,
            on_call=lambda call: outcomes.update([call.outcome]),
        )
        nursery.cancel_scope.cancel()
    show()
    return Step(rate, Tally.of(calls), faults, calls)


def _table(steps: Sequence[Step]) -> Table:
    def cells(tally: Tally, faults: int) -> list[str]:
        counts = (tally.right, tally.wrong, tally.refused, tally.failed, faults)
        times = (tally.latency, f"{tally.latency.max_ms:,.1f}", tally.from_sending)
        return [f"{tally.right_per_second:,.0f}", *map(str, counts), *map(str, times)]

    columns = ["Right/s", "Right", "Wrong", "Refused", "Failed", "Faults"]
    columns += ["p50 / p99 (ms)", "Max (ms)", "p50 / p99 from sending"]
    rows = [Row(f"{step.rate:g}", cells(step.tally, len(step.faults))) for step in steps]
    return Table("Offered/s", columns, rows)


def _parse_mix(ctx: click.Context, param: click.Parameter, text: str) -> dict[str, int]:
    mix = {}
    for entry in text.split(","):
        kind, _, weight = entry.strip().partition("=")
        if kind not in KINDS or not (weight or "1").isdecimal() or int(weight or 1) < 1:
            raise click.BadParameter(f"{entry!r} is not KIND=WEIGHT; kinds: {', '.join(KINDS)}")
        mix[kind] = int(weight or 1)
    return mix


def _parse_headers(
    ctx: click.Context, param: click.Parameter, lines: tuple[str, ...]
) -> dict[str, str]:
    if not all(":" in line for line in lines):
        raise click.BadParameter("a header looks like 'Authorization: Bearer TOKEN'")
    return {name.strip(): value.strip() for name, value in (line.split(":", 1) for line in lines)}


def _questions(calls: Path | None, home: Path | None, mix: dict[str, int]) -> list[Question]:
    if calls:
        return read_questions(calls)
    if home is None:
        raise click.UsageError("say what to ask that server, with --calls or --corpus")
    if (corpus := Corpus.at(home)) is None:
        raise click.UsageError(f"{home} holds no corpus; `python -m bench corpus` writes one")
    return draw(corpus, mix, QUESTIONS)


@click.command()
@click.argument("command", nargs=-1)
@click.option("--url", help="A server's streamable HTTP address, in place of COMMAND.")
@click.option("--header", multiple=True, callback=_parse_headers, help="For --url; may repeat.")
@click.option(
    "--calls",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help='JSON lines to send in turn: {"tool": …, "arguments": {…}, "expect": REGEX}.',
)
@click.option("--corpus", "home", type=FOLDER, help="The `bench corpus` that the server holds.")
@click.option(
    "--mix",
    default=",".join(f"{kind}={weight}" for kind, weight in RECALL.items()),
    callback=_parse_mix,
    show_default=True,
    help=f"What to ask about a corpus. Kinds: {', '.join(KINDS)}.",
)
@click.option("--messages", type=COUNT, default="10k", show_default=True, help="With no server.")
@click.option(
    "--rate",
    "rates",
    type=POSITIVE,
    multiple=True,
    default=(50, 100, 200, 400),
    show_default=True,
    help="Calls a second; repeat it for a sweep.",
)
@click.option("--seconds", type=POSITIVE, default=10, show_default=True, help="At each rate.")
@click.option(
    "--fault",
    "faults",
    type=click.Choice(FAULTS),
    multiple=True,
    help="SIGKILL a child of the server, stop one for a second, or SIGHUP the server; may repeat.",
)
@click.option(
    "--every", type=POSITIVE, default=2, show_default=True, help="Seconds between faults."
)
@out_option
def main(
    command: tuple[str, ...],
    url: str | None,
    header: dict[str, str],
    calls: Path | None,
    home: Path | None,
    mix: dict[str, int],
    messages: int,
    rates: tuple[float, ...],
    seconds: float,
    faults: tuple[str, ...],
    every: float,
    out: Path,
) -> None:
    """Load the stdio server `-- COMMAND`, or the one at --url, or else a throw-away pondpool.

    Calls start on schedule whatever the answers do, and are timed from when they were due.
    A refusal (`overloaded`, or HTTP 429 or 503) is counted apart; a wrong or failed call exits 1.
    """
    if url and command:
        raise click.UsageError("give --url or a command, not both")
    if home and not (url or command):
        raise click.UsageError("--corpus says what a server holds; name it by --url or a command")
    if url and faults:
        raise click.UsageError("faults go only to a server that this command starts, not to --url")
    report, plan = Report("load", out), Plan(rates, seconds, faults, every)
    with contextlib.ExitStack() as stack:
        connect: Connect = (
            partial(open_http_client, url, header) if url else partial(open_client, command)
        )
        if not url and not command:
            subject = stack.enter_context(throwaway(Corpus.of(messages)))
            home = subject.home
            connect = partial(open_client, [*PONDPOOL, "mcp"], subject.environment())
        steps = run(partial(sweep, connect, _questions(calls, home, mix), plan))
    sweeps = {"p99": {step.rate: step.tally for step in steps}}
    if any(step.tally.right for step in steps):
        plots.latency_by_rate(report.plot_path("rate"), "Open-loop load", sweeps)
    report.finish([_table(steps)], steps, problems_in(step.tally for step in steps))
