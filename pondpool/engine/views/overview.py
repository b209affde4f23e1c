"""Count sessions by project, harness, branch and day, from their own rows wherever that will do."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from itertools import islice
from typing import NamedTuple

from pondpool.contract.views import Overview, OverviewRequest, Tally
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.briefs import Briefs
from pondpool.engine.read.ids import Ids
from pondpool.engine.views.days import QUARTER_MS, day_of
from pondpool.harnesses.events import OBSERVER, REVIEW

_MOST_NAMES = 200
_LISTED = """
    SELECT id, coalesce(repo, project), repo IS NOT NULL, harness, branch, created_at, updated_at,
           messages, source_agent LIKE '%/subagent'
    FROM session WHERE messages AND source_agent NOT IN (?, ?) ORDER BY updated_at DESC
"""


class _Listed(NamedTuple):
    """A session that a listing would show."""

    row: int
    project: str
    has_repo: int
    harness: str
    branch: str | None
    started: int
    ended: int
    messages: int
    is_subagent: int


class Overviews:
    """Remembers the days of long sessions, since only their messages tell them."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._days: dict[int, tuple[object, set[date]]] = {}

    def answer(self, request: OverviewRequest, ids: Ids) -> Overview:
        rows = self._catalog.db.execute(_LISTED, (REVIEW, OBSERVER))
        listed = [each for each in map(_Listed._make, rows) if ids.sees(each.row)]
        recent = islice((each.row for each in listed if not each.is_subagent), request.recent)
        return Overview(
            sessions=len(listed),
            projects=_tallies(listed, lambda each: each.project),
            sources=_tallies(listed, lambda each: each.harness),
            branches=_tallies(listed, lambda each: each.branch),
            days=self._calendar(listed) if request.with_days else (),
            recent=tuple(map(Briefs(self._catalog, ids).short, recent)),
        )

    def _calendar(self, listed: Iterable[_Listed]) -> tuple[tuple[str, int], ...]:
        counts = Counter(day for each in listed for day in self._days_of(each))
        return tuple((day.isoformat(), count) for day, count in sorted(counts.items()))

    def _days_of(self, session: _Listed) -> set[date]:
        first, last = day_of(session.started), day_of(session.ended)
        if (last - first).days <= 1:
            return {first, last}
        stamp = self._catalog.build, session.ended, session.messages
        if self._days.get(session.row, (None,))[0] != stamp:
            quarters = self._catalog.db.execute(
                f"SELECT DISTINCT timestamp / {QUARTER_MS} FROM message"
                " WHERE session = ? AND turn IS NOT NULL",
                (session.row,),
            )
            self._days[session.row] = stamp, {day_of(each * QUARTER_MS) for (each,) in quarters}
        return self._days[session.row][1]


def _tallies(
    newest_first: Sequence[_Listed], name_of: Callable[[_Listed], str | None]
) -> tuple[Tally, ...]:
    names = list(map(name_of, newest_first))
    latest = dict(zip(reversed(names), reversed(newest_first), strict=True))
    tallies = (
        Tally(name, count, latest[name].ended, bool(latest[name].has_repo))
        for name, count in Counter(names).items()
        if name
    )
    return tuple(islice(tallies, _MOST_NAMES))
