"""Answer the operations of `contract.views`. Each reads inside one snapshot and one scope."""

from collections.abc import Callable
from typing import Any

from pondpool.contract.rows import Noted
from pondpool.contract.views import (
    FileRequest,
    OverviewRequest,
    PassageRequest,
    SpendingRequest,
    View,
)
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.ids import Ids
from pondpool.engine.usage.prices import Prices
from pondpool.engine.views.file_history import file_history
from pondpool.engine.views.overview import Overviews
from pondpool.engine.views.passage import PassageReader
from pondpool.engine.views.spending import Ledger


class Views:
    """Keeps, between calls, what is slow to work out for each session."""

    def __init__(self, catalog: Catalog, prices: Callable[[], Prices]) -> None:
        self._catalog = catalog
        self._overviews = Overviews(catalog)
        self._ledger = Ledger(catalog, prices)

    def answer(self, request: View[Any], ids: Ids) -> Noted:
        match request:
            case OverviewRequest():
                return self._overviews.answer(request, ids)
            case PassageRequest():
                return PassageReader(self._catalog, ids, request).answer()
            case FileRequest():
                return file_history(self._catalog, ids, request)
            case SpendingRequest():
                return self._ledger.answer(request, ids)
        raise NotImplementedError(request.name)
