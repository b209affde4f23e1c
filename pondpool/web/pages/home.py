"""The first page: the latest sessions, the projects and a calendar."""

from starlette.responses import Response

from pondpool.contract.notes import IMPORTING
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import Brief, SessionList
from pondpool.contract.views import Overview, OverviewRequest
from pondpool.web import charts
from pondpool.web.visitor import Visitor

_RECENT = 6
_LISTS_ALONE = "The backend is pond, so there are no briefs, projects or calendar here."


async def page(visitor: Visitor) -> Response:
    if visitor.is_builtin:
        overview = await visitor.rows(OverviewRequest(_RECENT, with_days=True))
    else:
        listing = await visitor.ask(SearchRequest, {"sort_by": "recency", "limit": 2 * _RECENT})
        assert isinstance(listing, SessionList)
        recent = tuple(map(Brief, listing.sessions))
        notes = (*listing.notes, _LISTS_ALONE)
        overview = Overview(listing.total, (), (), (), recent=recent, notes=notes)
    return await visitor.page(
        "home.html",
        overview=overview,
        weeks=charts.calendar(overview.days) if overview.days else [],
        is_importing=IMPORTING in overview.notes,
        notes=[note for note in overview.notes if note != IMPORTING],
    )
