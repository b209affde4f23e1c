"""Search by meaning, and the filling-in of vectors. This module loads without the extra."""

import itertools
import time
from collections.abc import Generator, Mapping
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import partial_note
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import SearchAnswer, SessionList
from pondpool.contract.scope import Scope
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index.passages import is_speech
from pondpool.engine.search import Searcher
from pondpool.engine.search.ranking import closeness
from pondpool.engine.search.subset import Subset
from pondpool.engine.vectors import download, store

if TYPE_CHECKING:
    from pondpool.engine.vectors.model import Model, Vector
    from pondpool.engine.vectors.scan import Scanner

# An index left mapped would soon outweigh the model, but to map it anew takes a fifth of a search.
_SEARCHES_PER_MAPPING = 3

_PARTIAL = partial_note(
    "some messages are not embedded yet, and only their words can find them. A running pondpool"
    " fills them in; `pondpool model` does it now"
)


class Embedder:
    """Embeds messages, and searches them by meaning. It loads the model at first need."""

    def __init__(self, config: Config, catalog: Catalog, searcher: Searcher) -> None:
        self._config = config
        self._catalog = catalog
        self._searcher = searcher
        self._top = config.places.vectors
        self._loaded: tuple[Model, Scanner] | None = None
        self._searches = itertools.count(1)

    def search(self, request: SearchRequest, scope: Scope) -> SearchAnswer | SessionList:
        """Search by meaning, or by that and words. The caller holds a snapshot of the catalog."""
        try:
            return self._searcher.search(request, scope, partial(self._nearest, request.query))
        finally:
            if next(self._searches) % _SEARCHES_PER_MAPPING == 0:
                self._searcher.rest()

    def fill(self, seconds: float) -> int:
        """Embed for about that long, and say how many messages still wait."""
        with self._catalog.snapshot():
            if self._loaded is None and self._is_full():
                return 0  # and the model need not be loaded
        model, _ = self._load()  # before the lock, since a nice process may take minutes over it
        # The lock comes first: a snapshot from before an erasure would bring its vectors back.
        with store.locked(self._top), self._catalog.snapshot():
            state = self._state(model.fingerprint) or store.start(
                self._top,
                self._catalog.mark,
                download.model_name(self._config),
                model.fingerprint,
                model.dimensions,
            )
            state = self._fill(model, state, time.monotonic() + seconds)
            return store.waiting(self._catalog, state.message)

    def _fill(self, model: "Model", state: store.VectorState, deadline: float) -> store.VectorState:
        from pondpool.engine.vectors.scan import encode

        keys: list[tuple[int, int]] = []
        vectors: list[Vector] = []
        last = state.message
        with closing(texts_after(self._catalog, state.message)) as messages:
            for last, session, texts in messages:
                keys += [(last, session)] * len(texts)
                vectors += map(model.of_passage, texts)
                if time.monotonic() > deadline:
                    break
        if last == state.message:
            return state
        return store.append(self._top, state, encode(keys, vectors), last, self._catalog.mark)

    def _nearest(self, query: str, subset: Subset) -> tuple[Mapping[int, float] | None, list[str]]:
        try:
            model, scanner = self._load()
            state = self._state(model.fingerprint)
        except RecallError as error:
            return None, [f"This searched by words only: {error.message}."]
        embedded = state.message if state else 0
        notes = [_PARTIAL] if subset.view.count(subset.spoken(embedded)) else []
        if state is None:
            return None, notes
        messages = None if subset.whole_sessions else subset.view.ids(subset.spoken())
        nearest = scanner.nearest(state, model.of_query(query), subset.sessions, messages)
        return closeness(nearest), notes

    def _is_full(self) -> bool:
        files = download.model_files(self._config)
        state = self._state(files.fingerprint()) if files else None
        return state is not None and not store.waiting(self._catalog, state.message)

    def _state(self, fingerprint: str) -> store.VectorState | None:
        """Read the vectors' state, unless they are of another model or catalog history."""
        state = store.read_state(self._top)
        ours = (download.model_name(self._config), fingerprint)
        if state is None or (state.model, state.fingerprint) != ours:
            return None
        return state if self._catalog.agrees_with(state.mark) else None

    def _load(self) -> tuple["Model", "Scanner"]:
        if self._loaded is None:
            model = download.load(self._config)
            from pondpool.engine.vectors.scan import Scanner

            self._loaded = model, Scanner(self._top)
        return self._loaded


_PIECE_CHARS = 500
_MOST_PIECES = 4

_SPOKEN = """
    SELECT id, session, text_id, slot FROM message WHERE id > ? AND turn IS NOT NULL ORDER BY id
"""


def texts_after(catalog: Catalog, after: int) -> Generator[tuple[int, int, list[str]]]:
    """Yield the row id, the session and the pieces to embed of each spoken message."""
    for row_id, session, text_id, slot in catalog.db.execute(_SPOKEN, (after,)):
        said = " ".join(part.text for part in catalog.parts(text_id, slot) if is_speech(part))
        yield row_id, session, pieces(said)


def pieces(text: str) -> list[str]:
    """Cut a text to a model's size. Of a long one keep the request and the conclusion: its ends."""
    half = _PIECE_CHARS * _MOST_PIECES // 2
    words = (text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}").split()
    if not words:
        return []
    count = min(_MOST_PIECES, -(-len(text) // _PIECE_CHARS))
    if len(words) < 8 * count:  # a script without spaces
        return [text[at : at + 125] for at in range(0, len(text), 125)[:_MOST_PIECES]]
    size = -(-len(words) // count)
    return [" ".join(words[at : at + size]) for at in range(0, len(words), size)]
