"""The request for tokens and cost. It is for people's fronts: agents sum with SQL."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from msgspec import field
from msgspec.structs import replace

from pondpool.contract.operations import Origin, Parameter, Tool
from pondpool.contract.requests import EVERY, FILTERS, SearchRequest
from pondpool.contract.rows import Usage

Grouping = Literal["day", "week", "month", "project", "session", "branch", "model", "source"]
BY_TIME = ("day", "week", "month")

_TAKEN = {each.name for each in FILTERS if not each.search_only} | {"session_id"}


class UsageRequest(Tool[Usage], frozen=True):
    """Sums of tokens and cost. It also takes a search's filters on sessions and on time."""

    name = "usage"
    worker = "sql"  # not a reader: the prices take memory that only an exit gives back

    by: Annotated[Grouping, Parameter("What a row stands for.")] = "day"
    top: Annotated[int | None, Parameter("Keep the costliest rows.", least=1, most=EVERY)] = None

    within: SearchRequest = field(default_factory=SearchRequest)

    @classmethod
    def parse(cls, arguments: object, origin: Origin) -> Self:
        given = dict(arguments) if isinstance(arguments, Mapping) else {}
        filters = {name: given.pop(name) for name in _TAKEN if name in given}
        within = SearchRequest.parse({**filters, "sort_by": "recency"}, origin)
        return replace(super().parse(given, origin), within=within)
