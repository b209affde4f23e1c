"""Follow an erasure into forks, hand-offs, subagents and reviews. Nothing is written here."""

from collections import deque

from msgspec.structs import replace

from pondpool.engine.archive import forgotten
from pondpool.engine.archive.store import Archive, ArchivedSession
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.catalog.records import all_records
from pondpool.engine.upkeep.selection import ForgetRule, Selection, Traces, select
from pondpool.harnesses.events import REVIEW, Message

_FORKS = """
    SELECT DISTINCT theirs.archived FROM derivation ours
    CROSS JOIN message original ON original.session = ours.session
    CROSS JOIN message copy ON copy.copy_of = original.id
    CROSS JOIN derivation theirs ON theirs.session = copy.session WHERE ours.archived = ?
"""
_ELDERS = """
    SELECT DISTINCT theirs.archived FROM derivation ours
    CROSS JOIN message copy ON copy.session = ours.session
    CROSS JOIN message original ON original.id = copy.copy_of
    CROSS JOIN derivation theirs ON theirs.session = original.session WHERE ours.archived = ?
"""
_CHILDREN = """
    SELECT d.archived, s.source_agent, d.adopted
    FROM session s JOIN derivation d ON d.session = s.id
    WHERE s.parent_session_id = ? AND s.harness = ?
"""
_HAND_OFFS = """
    WITH RECURSIVE line (session_id) AS (
        SELECT ? UNION
        SELECT s.session_id FROM line JOIN session s ON s.parent_session_id = line.session_id
    )
    SELECT d.archived FROM line CROSS JOIN session s ON s.parent_session_id = line.session_id
    CROSS JOIN derivation d ON d.session = s.id WHERE s.options ->> 'hand_off'
"""
_PARENT = """
    SELECT s.parent_session_id FROM derivation d JOIN session s ON s.id = d.session
    WHERE d.archived = ?
"""
_KIND = "SELECT source_agent FROM derivation JOIN session ON id = session WHERE archived = ?"
_NOTHING = ForgetRule(copies=frozenset())
_HAS_ORIGINALS = "was forked by a forgotten session, and keeps its originals"


class Family:
    """The sessions that an erasure touches. Copies go with their original, never the reverse."""

    def __init__(
        self, archive: Archive, catalog: Catalog, rules: dict[ArchivedSession, ForgetRule]
    ) -> None:
        self._archive = archive
        self._db = catalog.db
        self._rules = dict(rules)
        self._erased = forgotten.Everywhere(archive)
        self.selections = {
            archived: select(archive, archived, rule) for archived, rule in rules.items()
        }
        self.spared: set[bytes] = set()
        """The messages whose original stays, though a copy goes."""
        self.notes: dict[ArchivedSession, str] = {}
        """How each relative that was met is related."""

    def take_originals(self) -> None:
        """Add the originals of copies that have new ids, which the catalog does not link."""
        queue = deque(self.selections.values())
        while queue:
            ids = frozenset((copy := queue.popleft()).origins)
            for parent in self._parents(copy.archived) if ids else ():
                if parent not in self._rules:
                    rule = self._rules[parent] = ForgetRule(copies=forgotten.names(ids))
                    self.selections[parent] = select(self._archive, parent, rule)
                    queue.append(self.selections[parent])

    def take_copies(self) -> None:
        """Add the copies and echoes in forks, subagents, reviews and their parents."""
        queue = deque(archived for archived, found in self.selections.items() if found.digests)
        for elder in {elder for archived in queue for elder in self._related(_ELDERS, archived)}:
            self._spare_originals(elder)
        for archived in list(queue):
            for parent in self._parents(archived):
                if self.selections[archived].origins:
                    self.notes[parent] = _HAS_ORIGINALS
                elif self._pass_up(archived, parent):
                    queue.append(parent)
        while queue:
            archived = queue.popleft()
            for heir, goes_whole in self._heirs(archived).items():
                if self._pass_on(self.selections[archived], heir, goes_whole=goes_whole):
                    queue.append(heir)

    def gone(self, found: Selection) -> set[bytes]:
        """Return the digests of a selection's messages of which no copy may stay anywhere.

        A hand-off retells many messages in one, so all that it copied goes with any of them.
        """
        edition = forgotten.current_edition(self._erased, found.archived)
        return (found.copies - found.kept_copies - self.spared) | forgotten.names([edition.name])

    def _spare_originals(self, elder: ArchivedSession) -> None:
        found = self.selections.get(elder, Selection(elder))
        if found.is_whole:
            return
        generations = self._archive.generations(elder.id)
        for generation in (each for each in generations if each.kind == "transcript"):
            for record in all_records(self._archive, elder, generation):
                if not (
                    found.digests and forgotten.holds(found.digests, record.data, record.events)
                ):
                    self.spared.update(forgotten.copy_digests(record.events))
        self.notes[elder] = _HAS_ORIGINALS

    def _heirs(self, archived: ArchivedSession) -> dict[ArchivedSession, bool]:
        """Find the sessions that drew on this one, and whether each is erased whole."""
        heirs = dict.fromkeys(self._related(_FORKS, archived), False)
        for (row,) in self._db.execute(_HAND_OFFS, (archived.session_id,)):
            heirs[self._archive.session(row)] = False
        takes_all = self._rules[archived].takes_all
        for row, kind, is_guess in self._db.execute(
            _CHILDREN, (archived.session_id, archived.harness)
        ):
            child = self._archive.session(row)
            is_part = kind.endswith("/subagent") and not is_guess and child.agent == archived.agent
            heirs[child] = kind == REVIEW or (is_part and takes_all)
        return heirs

    def _pass_up(self, archived: ArchivedSession, parent: ArchivedSession) -> bool:
        """Erase a subagent's echoes in its parent, whose events repeat what it reported."""
        kind = self._db.execute(_KIND, (archived.id,)).get or ""
        if not kind.endswith("/subagent") or self._rules.get(parent, _NOTHING).takes_all:
            return False
        gone = self.selections[archived].messages

        def is_own(message: Message) -> bool:
            return message.message_id in gone and not forgotten.is_copy(self.spared, [message])

        self.notes.setdefault(parent, "started a forgotten session; its own messages stay")
        own = select(self._archive, archived, ForgetRule(picks=is_own))
        return self._pass_on(own, parent, goes_whole=False)

    def _pass_on(self, found: Selection, heir: ArchivedSession, *, goes_whole: bool) -> bool:
        """Extend an erasure to an heir. Return whether the heir now loses more than before."""
        rule = self._rules.get(heir, _NOTHING)
        if rule.takes_all:
            return False
        self.notes.setdefault(heir, "was started from a forgotten session; its own messages stay")
        inherited = rule.inherited | self._rules[found.archived].inherited
        inherited |= Traces(frozenset(found.marks), frozenset(found.probes))
        copies = (rule.copies or frozenset()) | self.gone(found)
        rule = ForgetRule() if goes_whole else replace(rule, copies=copies, inherited=inherited)
        before = self.selections.get(heir, Selection(heir))
        self._rules[heir], self.selections[heir] = rule, select(self._archive, heir, rule)
        return not self.selections[heir].digests <= before.digests

    def _related(self, sql: str, archived: ArchivedSession) -> list[ArchivedSession]:
        rows = self._db.execute(sql, (archived.id,))
        return [self._archive.session(row) for (row,) in rows]

    def _parents(self, archived: ArchivedSession) -> list[ArchivedSession]:
        parent = self._db.execute(_PARENT, (archived.id,)).get or ""
        return self._archive.sessions("session_id = ? AND harness = ?", parent, archived.harness)
