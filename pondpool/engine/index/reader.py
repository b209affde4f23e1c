"""Read the index, and follow the writer's commits."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import tantivy
from tantivy import DocAddress, Query

from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import files, layout
from pondpool.engine.index.layout import IndexDamaged, calling_tantivy

Scored = tuple[float, DocAddress]

_TRUST_SECONDS = 0.1
_COUNT = {"n": {"value_count": {"field": "asks"}}}


class IndexView:
    """One commit of the index, with the kinds of query that a search runs on it."""

    @calling_tantivy()
    def __init__(self, index: tantivy.Index, state: layout.IndexState) -> None:
        self.searcher = index.searcher()
        self.state = state

    @calling_tantivy()
    def doc_freq(self, field: str, term: str) -> int:
        """Count the messages with this term in the whole index, retired ones included."""
        return self.searcher.doc_freq(field, term)

    @calling_tantivy()
    def count(self, query: Query) -> int:
        # Twice as fast as a search's own count, which has to keep a best hit as well.
        return int(self.searcher.aggregate(query, _COUNT)["n"]["value"])

    @calling_tantivy()
    def count_with_ids(self, query: Query, most: int) -> tuple[int, list[int]]:
        """Count the matches, and list the row ids of at most `most` of them."""
        found = self.searcher.search(query, most, True, order_by_field="id")
        return found.count, [row_id for row_id, _ in found.hits]  # type: ignore[attr-defined]

    @calling_tantivy()
    def newest(self, query: Query, most: int) -> list[DocAddress]:
        found = self.searcher.search(query, max(1, most), False, order_by_field="time")
        return [address for _, address in found.hits]

    @calling_tantivy()
    def by_time(self, query: Query, most: int, newest_first: bool) -> list[DocAddress]:
        order = tantivy.Order.Desc if newest_first else tantivy.Order.Asc
        found = self.searcher.search(query, max(1, most), False, order_by_field="time", order=order)
        return [address for _, address in found.hits]

    @calling_tantivy()
    def column(self, field: str, addresses: list[DocAddress]) -> list[int]:
        return cast(list[int], self.searcher.fast_field_values(field, addresses))

    @calling_tantivy()
    def best(self, query: Query, field: str, most: int, flat: float | None = None) -> list[Scored]:
        """Find the best matches, by the query's score times the text's standing in that field.

        Where every match has the score `flat`, the standing alone orders them, in half the time.
        """
        weight, most = f"{field}_weight", max(1, most)
        if flat is None:
            hits = self.searcher.search(query, most, False, weight_by_field=weight).hits
            return [(score / layout.WEIGHT_SCALE, address) for score, address in hits]
        hits = self.searcher.search(query, most, False, order_by_field=weight).hits
        unit = flat / layout.WEIGHT_SCALE
        return [(unit * math.log2(2 + value), address) for value, address in hits]

    def ids(self, query: Query) -> list[int]:
        return self.count_with_ids(query, max(1, self.count(query)))[1]

    @calling_tantivy()
    def per_stretch(self, query: Query, most: int) -> dict[int, int]:
        """Count the matches in each of at most `most` stretches."""
        wanted = {"n": {"terms": {"field": "stretch", "size": most, "segment_size": most}}}
        buckets: Sequence[dict[str, int]] = self.searcher.aggregate(query, wanted)["n"]["buckets"]
        return {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}

    @calling_tantivy()
    def scores_per_stretch(self, query: Query, most: int) -> Counter[tuple[int, float]]:
        """Count the matches, of which there are at most `most`, by their stretch and score."""
        hits = self.searcher.search(query, max(1, most), False).hits
        stretches = self.column("stretch", [address for _, address in hits])
        return Counter(zip(stretches, (score for score, _ in hits), strict=True))

    @calling_tantivy()
    def sums_per_stretch(self, query: Query, field: str, most: int) -> dict[int, tuple[int, int]]:
        """Count the matches in each of at most `most` stretches, and add up a field of theirs."""
        terms = {"field": "stretch", "size": most, "segment_size": most}
        wanted = {"n": {"terms": terms, "aggs": {"sum": {"sum": {"field": field}}}}}
        return {
            int(bucket["key"]): (bucket["doc_count"], int(bucket["sum"]["value"]))
            for bucket in self.searcher.aggregate(query, wanted)["n"]["buckets"]
        }


def _read_only(folder: Path, state: layout.IndexState) -> IndexView:
    """Open a read-only index through links in a folder where tantivy can take its lock file."""
    import tempfile

    with tempfile.TemporaryDirectory() as links:
        for path in folder.glob("[!.]*"):
            Path(links, path.name).symlink_to(path)
        return IndexView(layout.open_index(Path(links)), state)


class IndexReader:
    """Keeps the index open, and gives a view of its latest commit."""

    def __init__(self, top: Path, catalog: Catalog) -> None:
        self._top = top
        self._catalog = catalog
        self._state_file = layout.state_file(top)
        self._stamp: object = None
        self._index: tantivy.Index | None = None
        self._view: IndexView | None = None
        self._trusted_until = 0.0

    def current(self) -> IndexView | None:
        """Return the latest view, or None while there is no sound index of this catalog."""
        view = self._latest()
        if view and time.monotonic() > self._trusted_until:
            folder = self._top / view.state.folder
            if not (files.look_whole(folder) or files.look_whole(folder)):  # a merge may intervene
                self.drop()
                return None
            self._trusted_until = time.monotonic() + _TRUST_SECONDS
        return view

    def _latest(self) -> IndexView | None:
        if self._view and self._stamp == self._stamp_now():
            return self._view
        self._stamp = self._stamp_now()
        state = layout.read_state(self._top, self._catalog)
        if state is None:
            self.drop()
        elif self._view is None or self._view.state != state:
            self._view = self._open(state)
        return self._view

    @calling_tantivy()
    def _open(self, state: layout.IndexState) -> IndexView:
        if self._index and self._view and self._view.state.folder == state.folder:
            self._index.reload()
            return IndexView(self._index, state)
        self._index = None
        try:
            self._index = layout.open_index(self._top / state.folder)
        except IndexDamaged as error:
            if "Lockfile" not in str(error):
                raise
            return _read_only(self._top / state.folder, state)
        return IndexView(self._index, state)

    def _stamp_now(self) -> object:
        try:
            status = self._state_file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, self._catalog.version

    def drop(self) -> None:
        """Unmap the index's files."""
        self._index = self._view = None
