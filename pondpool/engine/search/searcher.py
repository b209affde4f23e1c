"""The engine's way in to search. The caller holds a snapshot of the catalog."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import IMPORTING, partial_note
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import SearchAnswer, SessionList
from pondpool.contract.scope import Scope
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import layout
from pondpool.engine.index.reader import IndexReader, IndexView
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.visibility import Visible
from pondpool.engine.search import clauses, own_turn
from pondpool.engine.search.filters import Sessions, filtered_sessions, message_filters
from pondpool.engine.search.listing import list_sessions, sessions_of
from pondpool.engine.search.plan import rarity
from pondpool.engine.search.query import parse
from pondpool.engine.search.run import SearchRun
from pondpool.engine.search.subset import Subset, SubsetCache

T = TypeVar("T")
Nearest = Callable[[Subset], tuple[Mapping[int, float] | None, list[str]]]
"""Scores the messages nearest in meaning, or gives None if it cannot. It also gives notes."""

_INDEX_BEHIND = partial_note("the search index is not up to date; run `pondpool sync`")
_EMBEDDINGS_OFF = (
    "Embeddings are off, so this searched by words. To search by meaning, run `pondpool model`."
)


class Searcher:
    """Answers searches, listings and SQL's `fts()`, and keeps the index open between them."""

    def __init__(self, config: Config, catalog: Catalog, visible: Visible) -> None:
        self._catalog = catalog
        self._visible = visible
        self._index = IndexReader(config.places.index, catalog)
        self._subsets = SubsetCache(catalog)

    def search(
        self, request: SearchRequest, scope: Scope, nearest: Nearest | None = None
    ) -> SearchAnswer | SessionList:
        if not request.query.strip():
            return self._guarded(lambda: self._list(request, scope))
        return self._guarded(lambda: self._search(request, scope, nearest))

    def written(self, request: SearchRequest, scope: Scope, ids: Ids) -> SearchAnswer:
        def work() -> SearchAnswer:
            view = self._index.current()
            notes = self._lag_notes(view)
            if view is None:
                return SearchAnswer((), 0, 0, notes=tuple(notes))
            visible, stretches = self._in_scope(request, scope)
            subset = self._subsets.get(view, visible, request, stretches=stretches)
            from pondpool.engine.search.written import WrittenSearch

            return WrittenSearch(self._catalog, ids, subset, request).answer(notes)

        return self._guarded(work)

    def fts(
        self, terms: str, scope: Scope, *, all_words: bool, notes: list[str] | None = None
    ) -> Iterable[tuple[int, float]]:
        """List the row id and score of every match, best first. Caveats are added to `notes`."""

        def work() -> list[tuple[int, float]]:
            view = self._index.current()
            if notes is not None:
                notes.extend(self._lag_notes(view))
            return self._every_match(view, terms, scope, all_words)

        return self._guarded(work)

    def rest(self) -> None:
        """Give back the memory that the mapped index and the caches hold."""
        self._subsets = SubsetCache(self._catalog)
        self._index.drop()

    def _guarded(self, work: Callable[[], T]) -> T:
        """Run `work`, twice if need be: a rebuild may take the files away under a reader."""
        for _ in range(2):
            try:
                return work()
            except (layout.IndexDamaged, OSError) as error:
                self.rest()
                fault = error
        raise RecallError(
            "unavailable", f"the search index cannot be read ({fault}); run `pondpool verify`"
        )

    def _search(
        self, request: SearchRequest, scope: Scope, nearest: Nearest | None
    ) -> SearchAnswer:
        view = self._index.current()
        notes = self._lag_notes(view)
        if view is None:
            return SearchAnswer((), 0, 0, notes=tuple(notes))
        now = time.time_ns() // 1_000_000
        visible, stretches = self._in_scope(request, scope)
        turn = own_turn.current_turn(self._catalog, visible, request, now)
        subset = self._subsets.get(view, visible, request, turn, stretches)
        meaning = None
        if nearest:
            meaning, said = nearest(subset)
            notes += said
        elif request.mode in ("vector", "hybrid"):
            notes.append(_EMBEDDINGS_OFF)
        request = replace(request, mode="fts" if meaning is None else request.mode or "hybrid")
        folder = request.asking_folder
        repo = self._subsets.repo_of(view, folder) if folder else None
        return SearchRun(self._catalog, subset, request, now, repo).answer(meaning or {}, notes)

    def _list(self, request: SearchRequest, scope: Scope) -> SessionList:
        visible, stretches = self._in_scope(request, scope)
        if message_filters(request):
            view = self._index.current()
            notes = self._lag_notes(view)
            subset = view and self._subsets.get(view, visible, request, stretches=stretches)
            chosen = sessions_of(subset) if subset else frozenset()
            return list_sessions(self._catalog.db, chosen, request, tuple(notes))
        sessions = filtered_sessions(self._catalog.db, visible, request)
        return list_sessions(self._catalog.db, sessions, request, ())

    def _in_scope(self, request: SearchRequest, scope: Scope) -> tuple[Sessions, frozenset[int]]:
        """Return the sessions in scope, and the stretch keys of those only partly in it."""
        whole = self._visible.sessions(scope)
        # These filters judge a session whole, and would tell of its other stretches.
        partly = {} if request.file or request.commit else self._visible.stretches(scope)
        if whole is None or not partly:
            return whole, frozenset()
        keys = (layout.stretch_key(row, number) for row in partly for number in partly[row])
        return whole.union(partly), frozenset(keys)

    def _every_match(
        self, view: IndexView | None, terms: str, scope: Scope, all_words: bool
    ) -> list[tuple[int, float]]:
        parsed = parse(terms)
        keywords = (*parsed.phrases, *parsed.words)
        if view is None or not keywords:
            return []
        subset = self._subsets.get(view, self._visible.sessions(scope), SearchRequest())
        must = [clauses.holding(keyword) for keyword in (keywords if all_words else parsed.phrases)]
        never = [clauses.holding(keyword) for keyword in parsed.excluded]
        scores: dict[int, float] = {}
        for field in layout.TEXT_FIELDS:
            scoring = clauses.either(
                clauses.worth(
                    clauses.holding(keyword, [field]), rarity(subset.count(keyword), subset.size)
                )
                for keyword in keywords
            )
            query = subset.within(scoring, must, never)
            hits = view.best(query, field, view.count(query))
            ids = view.column("id", [address for _, address in hits])
            for row_id, (score, _) in zip(ids, hits, strict=True):
                scores[row_id] = max(scores.get(row_id, 0), score)
        return sorted(scores.items(), key=lambda found: -found[1])

    def _lag_notes(self, view: IndexView | None) -> list[str]:
        message, retired = layout.high_water(self._catalog.db)
        indexed, dropped = (view.state.message, view.state.retired) if view else (0, retired)
        if indexed >= message and dropped >= retired:
            return []
        return [IMPORTING if self._catalog.importing else _INDEX_BEHIND]
