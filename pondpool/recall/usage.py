"""Tokens and recorded cost, summed by a query that any front can run."""

from typing import Any

from msgspec import Struct

from pondpool.contract import times
from pondpool.contract.rows import Table

GROUPS = {
    "day": "date(m.timestamp, 'localtime')",
    "project": "coalesce(s.repo, s.project)",
    "model": "coalesce(m.model, 'unknown')",
    "source": "s.source_agent",
}
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class Usage(Struct, frozen=True):
    """The sums of each group, and of all. A cost is None where no harness recorded one."""

    by: str
    rows: list[dict[str, Any]]
    total: dict[str, Any]


def query(by: str, start: int | None, end: int | None) -> str:
    """The SQL for messages from `start` and before `end`, whose table `summed` takes."""
    conditions = ["m.input_tokens IS NOT NULL"]
    if start is not None:
        conditions.append(f"m.timestamp >= '{times.as_iso(start)}'")
    if end is not None:
        conditions.append(f"m.timestamp < '{times.as_iso(end)}'")
    sums = ", ".join(f"coalesce(sum(m.{name}), 0) AS {name}" for name in TOKENS)
    order = "1" if by == "day" else f"sum({' + '.join(TOKENS)}) DESC"
    return (
        f"SELECT {GROUPS[by]} AS {by}, count(*) AS responses, {sums}, sum(cost_usd) AS cost_usd"
        " FROM sessions s CROSS JOIN messages m USING (session_id, source_agent, project)"
        f" WHERE {' AND '.join(conditions)} GROUP BY 1 ORDER BY {order}"
    )


def summed(table: Table) -> Usage:
    rows: list[dict[str, Any]] = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    costs = [row["cost_usd"] for row in rows if row["cost_usd"] is not None]
    counts = {name: sum(row[name] for row in rows) for name in ("responses", *TOKENS)}
    return Usage(table.columns[0], rows, {**counts, "cost_usd": sum(costs) if costs else None})
