"""Keep what was forgotten out of one session as it is derived, however late a copy arrives."""

from collections.abc import Callable, Sequence

from pondpool.engine.archive import forgotten
from pondpool.engine.archive.database import Database
from pondpool.engine.archive.side_files import SideFile
from pondpool.engine.archive.store import Archive, ArchivedSession
from pondpool.engine.catalog.records import Bookmark, Record
from pondpool.harnesses.events import REVIEW, Facts, Message

_HAS_FORGOTTEN = """
    SELECT 1 FROM session s JOIN forgotten f ON f.session = s.id
    WHERE s.session_id = ? AND s.harness = ? AND s.agent = ?
"""
_CHILDREN = """
    SELECT d.archived FROM session s JOIN derivation d ON d.session = s.id
    WHERE s.parent_session_id = ?
"""


class Scrubber:
    """Replaces a session's forgotten records with husks. It is falsy if nothing was forgotten."""

    def __init__(
        self, archive: Archive, archived: ArchivedSession, everywhere: forgotten.Everywhere
    ) -> None:
        self._archive = archive
        self._archived = archived
        self._everywhere = everywhere
        self._own = forgotten.load(archive, archived.id)
        self._met_copy = False
        self._new_names: set[bytes] = set()

    def __bool__(self) -> bool:
        return bool(self._own or self._everywhere)

    def scrub(
        self,
        data: bytes,
        start: Bookmark,
        records: Sequence[Record],
        also: Callable[[Record], bool] = lambda _: False,
    ) -> bytes | None:
        """Return the block with husks in place of forgotten records, or None if it has none."""
        doomed = {record.data for record in records if self._is_doomed(record) or also(record)}
        if not doomed:
            return None
        lines = data[start.offset :].split(b"\n")
        kept = (forgotten.husk(line) if line in doomed else line for line in lines)
        return data[: start.offset] + b"\n".join(kept)

    def is_marked(self, text: str, *, anywhere: bool) -> bool:
        """Whether the text starts as a forgotten one did, in this session or in any."""
        return any(forgotten.is_marked(marks, text) for marks in self._marks(is_heir=anywhere))

    def has_erased(self, file: SideFile) -> bool:
        return file.is_among(self._own) or file.digest in self._everywhere

    def learn(self, catalog: Database, facts: Facts) -> bool:
        """Record how the session is related to forgotten ones. True means: derive it again."""
        if not self:
            return False
        archive, archived = self._archive, self._archived
        news = self._kinship(facts) | ({forgotten.REPEATS} if self._met_copy else set())
        is_heir = forgotten.HEIR in news or forgotten.HEIR in self._own
        for title in filter(None, (each.title for each in archive.stream_facts(archived.id))):
            if self.is_marked(title, anywhere=is_heir):
                news.add(forgotten.UNTITLED)
        news -= self._own
        if not (news or self._new_names):
            return False
        forgotten.add(archive, archived.id, news)
        archive.redo(archived.id)
        if self._new_names:
            self._everywhere.add(self._new_names)
        if self._met_copy:  # its own forks may have been derived, and indexed, before it
            for (child,) in catalog.rows(_CHILDREN, archived.session_id):
                archive.redo(child)
                archive.set_meta("erasure", "all")
        return True

    def _kinship(self, facts: Facts) -> set[bytes]:
        parent = (facts.parent_session_id, self._archived.harness, self._archived.agent)
        if facts.parent_session_id and self._archive.value(_HAS_FORGOTTEN, *parent):
            return {forgotten.WHOLE if facts.source_agent == REVIEW else forgotten.HEIR}
        return {forgotten.HEIR} if self._met_copy else set()

    def _marks(self, *, is_heir: bool) -> tuple[forgotten.Digests, ...]:
        return (self._own, self._everywhere) if is_heir else (self._own,)

    def _is_doomed(self, record: Record) -> bool:
        if self._own and forgotten.holds(self._own, record.data, record.events):
            return True
        if not self._everywhere:
            return False
        if forgotten.is_copy(self._everywhere, record.events):
            self._met_copy = True
            renamed = (e for e in record.events if isinstance(e, Message) and e.copied_from)
            self._new_names.update(forgotten.copy_digests(renamed))
            return True
        is_heir = forgotten.HEIR in self._own
        return is_heir and forgotten.is_echo(self._everywhere, record.data, record.events)
