"""Tokens and cost over time. Each bar and row narrows the page, down to its sessions."""

from operator import attrgetter

from starlette.responses import Response

from pondpool.contract.views import SpendingRequest
from pondpool.web import charts
from pondpool.web.visitor import Visitor


async def page(visitor: Visitor) -> Response:
    visitor.require_builtin("tokens and cost")
    given = {name: value for name, value in visitor.query.items() if value.strip()}
    arguments = {name: value for name, value in given.items() if name != "show"}
    spending = await visitor.ask(SpendingRequest, arguments)
    by = given.get("by", "model")
    in_dollars = given.get("show") != "tokens" and bool(spending.total.dollars)
    measure = "dollars" if in_dollars else "tokens"
    chart = charts.chart(spending, getattr(spending, f"{by}s"), attrgetter(measure))
    return await visitor.page(
        "usage.html", spending=spending, given=given, by=by, measure=measure, chart=chart
    )
