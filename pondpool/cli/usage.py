"""`pondpool usage`"""

from collections.abc import Sequence
from typing import Any

import click
from msgspec.structs import asdict

from pondpool.backends.choice import require_builtin
from pondpool.cli.common import echo, echo_json, for_terminal, json_option
from pondpool.cli.output import show_notes
from pondpool.cli.tools import When, ask
from pondpool.config import load_config
from pondpool.contract import times
from pondpool.contract.layouts.escape import one_line
from pondpool.contract.requests import SqlRequest
from pondpool.contract.rows import Table
from pondpool.recall import shapes, usage

_BAR_CELLS = 10


@click.command("usage")
@click.option("--by", type=click.Choice(list(usage.GROUPS)), default="day", show_default=True)
@click.option("--since", type=When(), help="A local day, a time, or an age such as 3d.")
@click.option("--until", type=When(), help="Likewise; inclusive.")
@json_option
def command(by: str, since: str | None, until: str | None, as_json: bool) -> None:
    """Sum tokens, and the cost that harnesses recorded.

    Each response counts once, however often it was copied. There is no price table: where a
    harness records no cost, none is shown.
    """
    require_builtin(load_config(), "usage")
    start = times.start_of("--since", since) if since else None
    end = times.end_of("--until", until) if until else None
    if start is not None and end is not None and start >= end:
        raise click.UsageError("--since is after --until; swap them")
    table = ask(SqlRequest, {"query": usage.query(by, start, end), "timeout_seconds": 600})
    assert isinstance(table, Table)
    sums = usage.summed(table)
    if as_json:
        echo_json({**asdict(sums), **shapes.notes(table)})
        return
    show_notes(table)
    if sums.rows:
        _show(by, sums.rows, sums.total)
    else:
        echo("No usage is recorded.")


def _show(by: str, rows: Sequence[dict[str, Any]], total: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=None, pad_edge=False, collapse_padding=True)
    grid.add_column(by, overflow="fold", max_width=30)
    for heading in ("input", "output", "cache read", "cache write", "cost"):
        grid.add_column(heading, justify="right", max_width=9)
    grid.add_column("all tokens", style="cyan", width=_BAR_CELLS)

    sizes = [sum(row[name] for name in usage.TOKENS) for row in rows]
    for row, size in zip(rows, sizes, strict=True):
        name = Text(for_terminal(one_line(str(row[by]))))
        grid.add_row(name, *_figures(row), _bar(size / (max(sizes) or 1)))
    grid.add_row("total", *_figures(total), style="bold")
    Console().print(grid)


def _figures(row: dict[str, Any]) -> list[str]:
    cost = "-" if row["cost_usd"] is None else f"${row['cost_usd']:,.2f}"
    return [*(_short(row[name]) for name in usage.TOKENS), cost]


def _short(count: int) -> str:
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def _bar(share: float) -> str:
    whole, eighths = divmod(round(share * _BAR_CELLS * 8), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths]).rstrip()
