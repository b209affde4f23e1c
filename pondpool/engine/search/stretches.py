"""What ranking needs to know of the sessions that hold matches."""

from collections.abc import Iterable, Sequence

import apsw

from pondpool.engine.index import layout
from pondpool.engine.read.rows import as_list
from pondpool.engine.search.ranking import StretchFacts

_SESSIONS = """
    SELECT id, spoken, stretches, source_agent FROM session
    WHERE id IN (SELECT value FROM json_each(?))
"""


class Stretches:
    """Lives for one search."""

    def __init__(self, db: apsw.Connection, own_repo: frozenset[int]) -> None:
        self._db = db
        self._own_repo = own_repo
        self._sessions: dict[int, StretchFacts] = {}

    def of(self, keys: Iterable[int]) -> dict[int, StretchFacts]:
        """Those whose session is gone from the catalog are left out."""
        sessions = {key: layout.split_stretch_key(key)[0] for key in keys}
        if unknown := set(sessions.values()) - self._sessions.keys():
            rows = self._db.execute(_SESSIONS, (as_list(unknown),))
            for session, spoken, count, source_agent in rows:
                self._sessions[session] = StretchFacts(
                    length=spoken // count,
                    is_one_of_several=count > 1,
                    is_background=layout.is_background(source_agent),
                    is_own_repo=session in self._own_repo,
                )
        known = self._sessions
        return {key: known[session] for key, session in sessions.items() if session in known}

    def shortlist(self, keys: Sequence[int], size: int) -> dict[int, StretchFacts]:
        """The first ones, and some of the later ones that their kind of session could lift."""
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
