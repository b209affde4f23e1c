"""Sum the tokens and the cost of the responses that pass a request's filters.

SQLite sums each session's responses by model, branch and quarter of an hour, in the order of an
index. No price and no local day starts within a quarter, so each sum is priced and grouped whole.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cache
from typing import Any, NamedTuple

import apsw
from msgspec import Struct
from msgspec.structs import astuple, replace

from pondpool.contract.rows import Spent, Usage
from pondpool.contract.usage import BY_TIME, Grouping, UsageRequest
from pondpool.engine.read.rows import session_rows
from pondpool.engine.usage.prices import Prices, Tokens, cost_of

_QUARTER_MS = 900_000  # as in the index `message_by_spend`
_FAR = 2**62
_PASSING = """
    FROM message INDEXED BY message_by_spend WHERE input_tokens IS NOT NULL
    AND timestamp >= :since AND timestamp < :until AND (:branch IS NULL OR branch = :branch)
"""
# A harness that knows no price for a model, or runs on a subscription, records a cost of 0.
_KEYS = f"session, model, branch, timestamp / {_QUARTER_MS}, coalesce(cost_usd, 0) > 0"
_QUARTERS = f"""
    SELECT {_KEYS}, count(*), sum(cost_usd),
           max(input_tokens + cache_read_tokens + cache_write_tokens),
           sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens),
           coalesce(sum(cache_write_1h_tokens), 0)
    {_PASSING}
"""
_ALL_QUARTERS = f"{_QUARTERS} GROUP BY {_KEYS}"
_OWN_QUARTERS = f"{_QUARTERS} AND session = :session GROUP BY {_KEYS}"
_RESPONSES = f"""
    SELECT role, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
           coalesce(cache_write_1h_tokens, 0)
    {_PASSING} AND session = :session AND model = :model AND branch IS :on
    AND timestamp / {_QUARTER_MS} = :quarter AND NOT coalesce(cost_usd, 0) > 0
"""


class _Quarter(NamedTuple):
    """The responses of one session, model and branch in a quarter of an hour."""

    session: int
    model: str | None
    branch: str | None
    number: int
    is_recorded: bool
    responses: int
    cost_usd: float | None
    largest_context: int
    tokens: Tokens

    @classmethod
    def of(cls, row: Any) -> "_Quarter":
        return cls._make((*row[:8], Tokens._make(row[8:])))


class Tally(Struct, gc=False):
    """The figures of `Spent`, while they are being added up."""

    responses: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float | None = None
    estimated_cost_usd: float | None = None
    unpriced_tokens: int = 0

    def add(self, quarter: _Quarter, estimate: float | None) -> None:
        tokens = quarter.tokens
        self.responses += quarter.responses
        self.input += tokens.input
        self.output += tokens.output
        self.cache_read += tokens.cache_read
        self.cache_write += tokens.cache_write
        if quarter.cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0) + quarter.cost_usd
        if estimate is not None:
            self.estimated_cost_usd = (self.estimated_cost_usd or 0) + estimate
        elif not quarter.is_recorded:
            self.unpriced_tokens += tokens.context + tokens.output

    def merge(self, other: "Tally") -> None:
        self.responses += other.responses
        self.input += other.input
        self.output += other.output
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.unpriced_tokens += other.unpriced_tokens
        if other.cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0) + other.cost_usd
        if other.estimated_cost_usd is not None:
            self.estimated_cost_usd = (self.estimated_cost_usd or 0) + other.estimated_cost_usd

    def spent(self, key: str) -> Spent:
        return Spent(key, *astuple(self))


class UsageSum:
    """One request's sums, over the sessions that its scope and its filters leave."""

    def __init__(self, db: apsw.Connection, prices: Prices, request: UsageRequest) -> None:
        self._db = db
        self._prices = prices
        self._request = request
        within = request.within
        self._bounds = {
            "since": -_FAR if within.since is None else within.since,
            "until": _FAR if within.until is None else within.until,
            "branch": within.branch,
        }

    def answer(self, sessions: frozenset[int] | None) -> Usage:
        by = self._request.by
        key_of = self._keys(by)
        groups: dict[str | int, Tally] = defaultdict(Tally)
        total, unpriced = Tally(), set[str]()
        for quarter in self._quarters(sessions):
            estimate = None if quarter.is_recorded else self._estimate(quarter)
            groups[key_of(quarter)].add(quarter, estimate)
            total.add(quarter, estimate)
            if estimate is None and not quarter.is_recorded and any(quarter.tokens):
                unpriced.add(quarter.model or "unknown")
        rows = [(key, tally.spent(str(key))) for key, tally in groups.items()]
        rows.sort(key=lambda row: (-row[1].dollars, -row[1].tokens, row[1].key))
        kept = dict(rows[: self._request.top])
        if by == "session":
            for row_id, session in session_rows(self._db, map(int, kept)).items():
                kept[row_id] = replace(kept[row_id], key=session.session_id, session=session)
        return Usage(
            by=by,
            rows=tuple(kept[key] for key in (sorted(kept) if by in BY_TIME else kept)),
            total=total.spent("total"),
            rows_left_out=len(rows) - len(kept),
            unpriced_models=tuple(sorted(unpriced)),
        )

    def quarters_of(self, session: int) -> Iterator[tuple[int, str, Tally]]:
        """One session's sums, each with the time at which its quarter starts, and its model."""
        rows = self._db.execute(_OWN_QUARTERS, {**self._bounds, "session": session})
        for quarter in map(_Quarter.of, rows):
            tally = Tally()
            tally.add(quarter, None if quarter.is_recorded else self._estimate(quarter))
            yield quarter.number * _QUARTER_MS, quarter.model or "unknown", tally

    def _quarters(self, sessions: frozenset[int] | None) -> Iterator[_Quarter]:
        rows: Any = self._db.execute(_ALL_QUARTERS, self._bounds)
        for row in rows:
            if sessions is None or row[0] in sessions:
                yield _Quarter.of(row)

    def _estimate(self, quarter: _Quarter) -> float | None:
        tariff = self._prices.tariff(quarter.model, quarter.number * _QUARTER_MS)
        if tariff is None:
            return None
        if quarter.largest_context <= tariff.flat_up_to:
            return tariff.cost(quarter.tokens)
        keys = {"session": quarter.session, "model": quarter.model, "on": quarter.branch}
        rows = self._db.execute(_RESPONSES, {**self._bounds, **keys, "quarter": quarter.number})
        return sum(cost_of(tariff, role, Tokens(*figures)) for role, *figures in rows)

    def _keys(self, by: Grouping) -> Callable[[_Quarter], str | int]:
        match by:
            case "session":
                return lambda quarter: quarter.session
            case "model":
                return lambda quarter: quarter.model or "unknown"
            case "branch":
                return lambda quarter: quarter.branch or "none"
            case "project" | "source":
                column = "source_agent" if by == "source" else "coalesce(repo, project)"
                names = dict(self._db.execute(f"SELECT id, {column} FROM session"))
                return lambda quarter: names[quarter.session]
        period = cache(lambda day: _period(day, by))
        return lambda quarter: period(date.fromtimestamp(quarter.number * _QUARTER_MS // 1000))


def _period(day: date, by: Grouping) -> str:
    """A week is named by its Monday."""
    if by == "week":
        day -= timedelta(days=day.weekday())
    return day.isoformat()[: len("2026-03") if by == "month" else None]
