"""Sum tokens and cost by day, model, project, harness and session, all in one pass."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from heapq import nlargest
from operator import itemgetter
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from pondpool.contract import times
from pondpool.contract.rows import Spent
from pondpool.contract.usage import UsageRequest
from pondpool.contract.views import Spending, SpendingRequest
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.rows import session_rows
from pondpool.engine.usage.prices import Prices
from pondpool.engine.usage.sums import Tally, UsageSum
from pondpool.engine.views.days import day_of

K = TypeVar("K")

_MOST_SESSIONS = 20
_MOST_STEPS = 100
# A fork can correct a response that is counted in another session, whose own row does not change.
_TRUSTED_SECONDS = 60
_SESSIONS = """
    SELECT id, coalesce(repo, project), harness, updated_at, messages FROM session
    WHERE (:project IS NULL OR coalesce(repo, project) = :project)
      AND (:source IS NULL OR harness = :source) AND (:row IS NULL OR id = :row)
"""

Sums = Mapping[tuple[date, str], Tally]
"""One session's, by day and model."""

_Group = tuple[int, str, str, str]
"""The number of a step of time, and then a name for each of `_SERIES`."""
_SERIES = {"model": 1, "project": 2, "source": 3}


class _Session(NamedTuple):
    """What a session is grouped by, and what tells that it has grown."""

    row: int
    project: str
    source: str
    ended: int
    messages: int


class Ledger:
    """Keeps each session's sums while it does not grow, so that a page adds up only those."""

    def __init__(self, catalog: Catalog, prices: Callable[[], Prices]) -> None:
        self._catalog = catalog
        self._prices = prices
        self._kept: dict[int, tuple[_Session, Sums]] = {}
        self._build = ""
        self._trusted_until = 0.0

    def answer(self, request: SpendingRequest, ids: Ids) -> Spending:
        self._drop_if_stale()
        chosen = self._chosen(request, ids)
        first, last = _period(request, chosen)
        summer = UsageSum(self._catalog.db, self._prices(), UsageRequest())
        cells = [
            (session, day, model, tally)
            for session in chosen
            if day_of(session.ended) >= first
            for (day, model), tally in self._sums(session, summer).items()
            if first <= day <= last and request.model in (None, model)
        ]
        if first == date.min:
            first = min((day for _, day, _, _ in cells), default=last)
        length = (last - first).days + 1
        step = 1 if length <= _MOST_STEPS else 7 * math.ceil(length / 7 / _MOST_STEPS)
        # Cells are many, so each is added up twice only. All else comes from the few groups.
        groups, sessions = defaultdict[_Group, Tally](Tally), defaultdict[int, Tally](Tally)
        for session, day, model, tally in cells:
            groups[(day - first).days // step, model, session.project, session.source].merge(tally)
            sessions[session.row].merge(tally)
        series = _SERIES[request.by]
        steps = _summed(groups, lambda group: (group[0], str(group[series])))
        models, projects, sources = (
            _costliest(_summed(groups, itemgetter(place))) for place in _SERIES.values()
        )
        return Spending(
            first_day=first.isoformat(),
            last_day=last.isoformat(),
            step_days=step,
            total=_summed(groups, lambda _: "total")["total"].spent("total"),
            steps=tuple((number, tally.spent(name)) for (number, name), tally in steps.items()),
            models=models,
            projects=projects,
            sources=sources,
            sessions=self._described(_costliest(sessions, _MOST_SESSIONS)),
            sessions_left_out=max(len(sessions) - _MOST_SESSIONS, 0),
        )

    def _drop_if_stale(self) -> None:
        if self._build != self._catalog.build or time.monotonic() > self._trusted_until:
            self._kept.clear()
            self._build = self._catalog.build
            self._trusted_until = time.monotonic() + _TRUSTED_SECONDS

    def _chosen(self, request: SpendingRequest, ids: Ids) -> list[_Session]:
        row = ids.session(request.session_id) if request.session_id else None
        values = {"project": request.project, "source": request.source, "row": row}
        found = map(_Session._make, self._catalog.db.execute(_SESSIONS, values))
        return [each for each in found if ids.sees(each.row)]

    def _sums(self, session: _Session, summer: UsageSum) -> Sums:
        if self._kept.get(session.row, (None,))[0] != session:
            sums = defaultdict[tuple[date, str], Tally](Tally)
            for moment, model, tally in summer.quarters_of(session.row):
                sums[day_of(moment), model].merge(tally)
            self._kept[session.row] = session, sums
        return self._kept[session.row][1]

    def _described(self, rows: tuple[Spent, ...]) -> tuple[Spent, ...]:
        found = session_rows(self._catalog.db, (int(row.key) for row in rows))
        pairs = ((row, found[int(row.key)]) for row in rows)
        return tuple(replace(row, key=each.session_id, session=each) for row, each in pairs)


def _period(request: SpendingRequest, sessions: Iterable[_Session]) -> tuple[date, date]:
    if request.to_date:
        last = day_of(times.start_of("to_date", request.to_date))
    else:
        last = day_of(max((each.ended for each in sessions), default=time.time_ns() // 10**6))
    if request.from_date:
        first = day_of(times.start_of("from_date", request.from_date))
        return first, max(first, last)
    return date.min if request.span == "all" else last - timedelta(int(request.span) - 1), last


def _summed(groups: Mapping[_Group, Tally], key_of: Callable[[_Group], K]) -> dict[K, Tally]:
    sums = defaultdict[K, Tally](Tally)
    for group, tally in groups.items():
        sums[key_of(group)].merge(tally)
    return sums


def _costliest(tallies: Mapping[K, Tally], most: int | None = None) -> tuple[Spent, ...]:
    def weight(key: K) -> tuple[float, int]:
        tally = tallies[key]
        dollars = (tally.cost_usd or 0) + (tally.estimated_cost_usd or 0)
        return dollars, tally.input + tally.output + tally.cache_read + tally.cache_write

    keys = nlargest(most or len(tallies), tallies, key=weight)
    return tuple(tallies[key].spent(str(key)) for key in keys)
