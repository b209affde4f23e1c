"""`pondpool usage`"""

from collections.abc import Iterator
from typing import Any, get_args

import click

from pondpool.backends.choice import require_builtin
from pondpool.cli import output, screen
from pondpool.cli.common import echo_json, json_option
from pondpool.cli.tools import ask, filter_options
from pondpool.config import load_config
from pondpool.contract.ids import short_id
from pondpool.contract.layouts import money
from pondpool.contract.layouts.escape import counted
from pondpool.contract.rows import Spent, Usage
from pondpool.contract.usage import Grouping, UsageRequest
from pondpool.recall import shapes

_BAR_CELLS = 10
_HEADINGS = ("input", "output", "cache read", "cache write", "cost")


@click.command("usage")
@click.option("--by", type=click.Choice(get_args(Grouping)), default="day", show_default=True)
@click.option("--top", type=click.IntRange(min=1), help="Show only this many, the costliest.")
@click.option("--session", "--session-id", "session_id", help="Only this session.")
@filter_options(for_search=False)
@json_option
def command(agent: str | None, as_json: bool, **arguments: Any) -> None:
    """Sum tokens and cost.

    Each response counts once, however often it was copied. Where a harness records no cost, it is
    estimated from list prices, and marked with ~. A subscription's bill is another matter.
    """
    require_builtin(load_config(), "usage")
    usage = ask(UsageRequest, arguments, agent)
    if as_json:
        echo_json(shapes.usage(usage))
    else:
        screen.show(_lines(usage) if usage.rows else ["No usage is recorded."], usage.notes)


def _lines(usage: Usage) -> Iterator[str]:
    figures = [_HEADINGS, *map(_figures, (*usage.rows, usage.total))]
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    taken = sum(widths) + 2 * len(widths) + _BAR_CELLS + 2
    names = [usage.by, *(_name(row, taken) for row in usage.rows), "total"]
    name_width = max(map(len, names))
    heading, *rows, total = (
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
        for name, cells in zip(names, figures, strict=True)
    )
    yield click.style(heading, bold=True)
    sizes = [row.tokens if usage.total.unpriced_tokens else row.dollars for row in usage.rows]
    largest = max(sizes) or 1
    for line, size in zip(rows, sizes, strict=True):
        yield f"{line}  {click.style(_bar(size / largest), fg='cyan')}"
    if usage.rows_left_out:
        yield output.dim(
            f"and {counted(usage.rows_left_out, 'more row')}, which the total includes"
        )
    yield click.style(total, bold=True)
    for sentence in money.legend(usage):
        yield output.dim(screen.prose(sentence, ""))


def _name(row: Spent, taken: int) -> str:
    if row.session:
        return screen.fitted(output.plain(short_id(row.key), row.session.title), max(taken, 0))[:60]
    name = output.plain(row.key)
    room = len(screen.fitted(name, taken))
    return name if room == len(name) else "…" + name[1 - room :]  # a path is told by its end


def _figures(row: Spent) -> tuple[str, ...]:
    counts = row.input_tokens, row.output_tokens, row.cache_read_tokens, row.cache_write_tokens
    return (*map(money.tokens, counts), money.cost(row))


def _bar(share: float) -> str:
    whole, eighths = divmod(round(share * _BAR_CELLS * 8), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths]).rstrip()
