"""What a search knows of the stretches that hold its matches."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import apsw

from pondpool.engine.catalog.reader import as_list
from pondpool.engine.index import analysis, layout
from pondpool.engine.search.plan import Word
from pondpool.engine.search.ranking import StretchFacts

_SESSIONS = """
    SELECT id, title, stretches, source_agent, length(project || source_agent || session_id)
    FROM session WHERE id IN (SELECT value FROM json_each(?))
"""


class Stretches:
    """Loads the facts of the stretches that hold matches, and keeps them for one search."""

    def __init__(self, db: apsw.Connection, own_repo: frozenset[int]) -> None:
        self._db = db
        self._own_repo = own_repo
        self._sessions: dict[int, StretchFacts] = {}

    def of(self, keys: Iterable[int]) -> dict[int, StretchFacts]:
        """Look stretches up by key. Those whose session has left the catalog are left out."""
        sessions = {key: layout.split_stretch_key(key)[0] for key in keys}
        if unknown := set(sessions.values()) - self._sessions.keys():
            rows = self._db.execute(_SESSIONS, (as_list(unknown),))
            for session, title, count, source_agent, name_chars in rows:
                self._sessions[session] = StretchFacts(
                    # A title may come from another stretch, which may be out of scope.
                    title=(count == 1 and title) or "",
                    name_chars=name_chars,
                    is_one_of_several=count > 1,
                    is_background=layout.is_background(source_agent),
                    is_own_repo=session in self._own_repo,
                )
        known = self._sessions
        return {key: known[session] for key, session in sessions.items() if session in known}

    def shortlist(self, keys: Sequence[int], size: int) -> dict[int, StretchFacts]:
        """Take the top `size` stretches, and lower ones that a boost may promote."""
        first = self.of(keys[:size])
        later = keys[size:]
        lifted = {}
        if self._own_repo:
            own = [key for key in later if layout.split_stretch_key(key)[0] in self._own_repo]
            lifted = self.of(own[:size])
        if any(stretch.is_background for stretch in first.values()):
            spoken = [item for item in self.of(later).items() if not item[1].is_background]
            lifted.update(spoken[: size // 2])
        return first | lifted


def title_share(title: str, words: Sequence[Word]) -> float:
    """Give the share of the words' weight that a title has."""
    terms = _terms(title)
    held = sum(word.weight for word in words if terms.issuperset(word.keyword.terms))
    return held and held / sum(word.weight for word in words)


@lru_cache(maxsize=512)
def _terms(title: str) -> frozenset[str]:
    return frozenset(analysis.ANALYZER.analyze(analysis.indexable(title)))
