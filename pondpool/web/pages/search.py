"""Search or, without words, list sessions. The address holds `pond_search`'s own filters."""

from itertools import zip_longest

from starlette.responses import Response

from pondpool.contract.errors import RecallError
from pondpool.contract.requests import FILTERS, SearchRequest
from pondpool.contract.rows import SearchAnswer, SessionList
from pondpool.contract.views import OverviewRequest
from pondpool.web.visitor import Visitor

_GROUPS = 10
_SESSIONS = 50


async def page(visitor: Visitor) -> Response:
    found = await _find(visitor)
    names = await visitor.rows(OverviewRequest()) if visitor.is_builtin else None
    status = 400 if "problem" in found else 200
    return await visitor.page("search.html", status, filters=FILTERS, names=names, **found)


async def results(visitor: Visitor) -> Response:
    """A filter that is half typed is no failure of this request."""
    return await visitor.page("results.html", **await _find(visitor))


async def _find(visitor: Visitor) -> dict[str, object]:
    given = {name: value for name, value in visitor.query.items() if value.strip()}
    arguments = {name: value for name, value in given.items() if name not in ("q", "offset")}
    words = given.get("q", "")
    step = _GROUPS if words else _SESSIONS
    try:
        offset = visitor.number("offset")
        answer = await _search(visitor, words, {**arguments, "limit": offset + step + 1})
    except RecallError as error:
        if error.code not in ("invalid", "not_found"):
            raise
        return {"given": given, "problem": error.message}
    if isinstance(answer, SearchAnswer):
        rows: list[object] = list(answer.groups)
    else:
        rows = list(zip_longest(answer.sessions, answer.file_actions))
    return {
        "given": given,
        "answer": answer,
        "rows": rows[offset : offset + step],
        "previous": max(offset - step, 0) if offset else None,
        "next": offset + step if len(rows) > offset + step else None,
    }


async def _search(
    visitor: Visitor, words: str, arguments: dict[str, object]
) -> SearchAnswer | SessionList:
    order = {} if words else {"sort_by": "recency"}
    answer = await visitor.ask(SearchRequest, {**arguments, **order, "query": words})
    assert isinstance(answer, SearchAnswer | SessionList)
    may_be_unfinished = visitor.is_builtin and words[-2:].isalnum() and len(words) > 1
    if may_be_unfinished and isinstance(answer, SearchAnswer) and not answer.groups:
        longer = await visitor.ask(SearchRequest, {**arguments, "query": f"{words}*"})
        if isinstance(longer, SearchAnswer) and longer.groups:
            return longer
    return answer
