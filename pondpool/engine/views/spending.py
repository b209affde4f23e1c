"""Sum tokens and cost by day, model, project, harness and session, all in one pass."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from typing import NamedTuple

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

_MOST_SESSIONS = 20
# A fork can correct a response that is counted in another session, whose own row does not change.
_TRUSTED_SECONDS = 60
_SESSIONS = """
    SELECT id, coalesce(repo, project), harness, updated_at, messages FROM session
    WHERE (:project IS NULL OR coalesce(repo, project) = :project)
      AND (:source IS NULL OR harness = :source) AND (:row IS NULL OR id = :row)
"""

Sums = Mapping[tuple[date, str], Tally]
"""One session's, by day and model."""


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
        days = defaultdict[tuple[date, str], Tally](Tally)
        models, projects, sources = (defaultdict[str, Tally](Tally) for _ in range(3))
        sessions, total = defaultdict[str, Tally](Tally), Tally()
        for session in (each for each in chosen if day_of(each.ended) >= first):
            own = Tally()
            for (day, model), tally in self._sums(session, summer).items():
                if first <= day <= last and request.model in (None, model):
                    name = model if request.by == "model" else getattr(session, request.by)
                    for sum_ in (days[day, name], models[model], own):
                        sum_.merge(tally)
            if own.responses:
                sessions[str(session.row)] = own
                for sum_ in (projects[session.project], sources[session.source], total):
                    sum_.merge(own)
        if first == date.min:
            first = min((day for day, _ in days), default=last)
        return Spending(
            first_day=first.isoformat(),
            last_day=last.isoformat(),
            total=total.spent("total"),
            days=tuple((day.isoformat(), days[day, name].spent(name)) for day, name in days),
            models=_costliest(models),
            projects=_costliest(projects),
            sources=_costliest(sources),
            sessions=self._described(_costliest(sessions)[:_MOST_SESSIONS]),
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


def _costliest(tallies: Mapping[str, Tally]) -> tuple[Spent, ...]:
    rows = (tally.spent(key) for key, tally in tallies.items())
    return tuple(sorted(rows, key=lambda row: (-row.dollars, -row.tokens, row.key)))
