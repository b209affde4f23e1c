"""`pondpool usage`"""

from collections.abc import Sequence
from typing import Any

import click

from pondpool.backends.choice import require_builtin
from pondpool.cli.common import echo, echo_json, for_terminal, json_option
from pondpool.cli.filters import When
from pondpool.cli.output import notes_json, show_notes
from pondpool.cli.sql import select
from pondpool.config import load_config
from pondpool.contract import times
from pondpool.contract.layouts.escape import one_line
from pondpool.contract.rows import Table

_GROUPS = {
    "day": "date(m.timestamp, 'localtime')",
    "project": "coalesce(s.repo, s.project)",
    "model": "coalesce(m.model, 'unknown')",
    "source": "s.source_agent",
}
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_BAR_CELLS = 10


@click.command("usage")
@click.option("--by", type=click.Choice(list(_GROUPS)), default="day", show_default=True)
@click.option("--since", type=When(), help="A local day, a time, or an age such as 3d.")
@click.option("--until", type=When(), help="Likewise; inclusive.")
@json_option
def command(by: str, since: str | None, until: str | None, as_json: bool) -> None:
    """Sum tokens, and the cost that harnesses recorded.

    Each response counts once, however often it was copied. There is no price table: where a
    harness records no cost, none is shown.
    """
    config = load_config()
    require_builtin(config, "usage")
    table = select(config, usage_query(by, since, until), timeout=600)
    assert isinstance(table, Table)
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    if as_json:
        echo_json({"by": by, "rows": rows, "total": _total(rows), **notes_json(table)})
        return
    show_notes(table)
    if rows:
        _show(by, rows)
    else:
        echo("No usage is recorded.")


def usage_query(by: str, since: str | None, until: str | None) -> str:
    start = times.start_of("--since", since) if since else None
    end = times.end_of("--until", until) if until else None
    if start is not None and end is not None and start >= end:
        raise click.UsageError("--since is after --until; swap them")
    conditions = ["m.input_tokens IS NOT NULL"]
    if start is not None:
        conditions.append(f"m.timestamp >= '{times.as_iso(start)}'")
    if end is not None:
        conditions.append(f"m.timestamp < '{times.as_iso(end)}'")
    sums = ", ".join(f"coalesce(sum(m.{name}), 0) AS {name}" for name in _TOKENS)
    order = "1" if by == "day" else f"sum({' + '.join(_TOKENS)}) DESC"
    return (
        f"SELECT {_GROUPS[by]} AS {by}, count(*) AS responses, {sums}, sum(cost_usd) AS cost_usd"
        " FROM sessions s CROSS JOIN messages m USING (session_id, source_agent, project)"
        f" WHERE {' AND '.join(conditions)} GROUP BY 1 ORDER BY {order}"
    )


def _total(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    costs = [row["cost_usd"] for row in rows if row["cost_usd"] is not None]
    counts = {name: sum(row[name] for row in rows) for name in ("responses", *_TOKENS)}
    return {**counts, "cost_usd": sum(costs) if costs else None}


def _show(by: str, rows: Sequence[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=None, pad_edge=False, collapse_padding=True)
    grid.add_column(by, overflow="fold", max_width=30)
    for heading in ("input", "output", "cache read", "cache write", "cost"):
        grid.add_column(heading, justify="right", max_width=9)
    grid.add_column("all tokens", style="cyan", width=_BAR_CELLS)

    sizes = [sum(row[name] for name in _TOKENS) for row in rows]
    for row, size in zip(rows, sizes, strict=True):
        name = Text(for_terminal(one_line(str(row[by]))))
        grid.add_row(name, *_figures(row), _bar(size / (max(sizes) or 1)))
    grid.add_row("total", *_figures(_total(rows)), style="bold")
    Console().print(grid)


def _figures(row: dict[str, Any]) -> list[str]:
    cost = "-" if row["cost_usd"] is None else f"${row['cost_usd']:,.2f}"
    return [*(_short(row[name]) for name in _TOKENS), cost]


def _short(count: int) -> str:
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def _bar(share: float) -> str:
    whole, eighths = divmod(round(share * _BAR_CELLS * 8), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths]).rstrip()
