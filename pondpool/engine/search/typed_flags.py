"""Tell a pasted flag from an exclusion, by whether the history has it as it was typed."""

import re

from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import analysis
from pondpool.engine.index.passages import passage, searched
from pondpool.engine.search import clauses
from pondpool.engine.search.own_turn import ECHO_MS
from pondpool.engine.search.query import MOST_CHARS, Keyword
from pondpool.engine.search.subset import Subset
from pondpool.files import well_formed

_MOST_FLAGS = 8
_MOST_READ = 8  # messages, for each

_DASHED = re.compile(r"-\w")
_MESSAGE = "SELECT role, timestamp, text_id, slot FROM message WHERE id = ?"


def typed_flags(query: str, catalog: Catalog, subset: Subset, now: int) -> set[str]:
    """Pick the words with a dash that some message has so, beside the same word as in the query."""
    pieces = well_formed(query[:MOST_CHARS]).split()
    dashed = [at for at, piece in enumerate(pieces) if _DASHED.match(piece)][:_MOST_FLAGS]
    return {
        pieces[at]
        for at in dashed
        for pair in (pieces[max(0, at - 1) : at + 1], pieces[at : at + 2])
        if len(pair) == 2 and _is_written(pair, catalog, subset, now)
    }


def _is_written(pair: list[str], catalog: Catalog, subset: Subset, now: int) -> bool:
    # The index has no dashes, so it only says which texts to read.
    text = " ".join(pair)
    holding = clauses.holding(Keyword(text, (tuple(analysis.terms(text)),)))
    typed = re.compile(r"\s+".join(map(re.escape, pair)) + r"(?!\w)", re.IGNORECASE)
    for row_id in subset.view.count_with_ids(subset.within(holding), _MOST_READ)[1]:
        for role, time, text_id, slot in catalog.db.execute(_MESSAGE, (row_id,)):
            is_the_question = role == "user" and abs(now - time) <= ECHO_MS
            parts = () if is_the_question else searched(catalog.parts(text_id, slot))
            if any(typed.search(passage(part)) for part in parts):
                return True
    return False
