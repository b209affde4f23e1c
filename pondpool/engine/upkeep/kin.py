"""Follow an erasure into forks, subagents and reviews. Nothing is written here."""

from collections import deque

from msgspec.structs import replace

from pondpool.engine.archive import forgotten
from pondpool.engine.archive.store import Archive, Source
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.catalog.records import all_records
from pondpool.engine.upkeep.selection import Legacy, Rule, Selection, select
from pondpool.harnesses.events import REVIEW, Message

_FORKS = """
    SELECT DISTINCT theirs.source FROM derivation ours
    CROSS JOIN message original ON original.session = ours.session
    CROSS JOIN message copy ON copy.copy_of = original.id
    CROSS JOIN derivation theirs ON theirs.session = copy.session WHERE ours.source = ?
"""
_ELDERS = """
    SELECT DISTINCT theirs.source FROM derivation ours
    CROSS JOIN message copy ON copy.session = ours.session
    CROSS JOIN message original ON original.id = copy.copy_of
    CROSS JOIN derivation theirs ON theirs.session = original.session WHERE ours.source = ?
"""
_CHILDREN = """
    SELECT d.source, s.source_agent, d.adopted FROM session s JOIN derivation d ON d.session = s.id
    WHERE s.parent_session_id = ? AND s.harness = ?
"""
_PARENT = """
    SELECT s.parent_session_id FROM derivation d JOIN session s ON s.id = d.session
    WHERE d.source = ?
"""
_KIND = "SELECT source_agent FROM derivation JOIN session ON id = session WHERE source = ?"
_NOTHING = Rule(copies=frozenset())
_HAS_ORIGINALS = "was forked by a forgotten session, and keeps its originals"


class Family:
    """The sessions that an erasure reaches. Copies go with their original, never the reverse."""

    def __init__(self, archive: Archive, catalog: Catalog, rules: dict[Source, Rule]) -> None:
        self._archive = archive
        self._db = catalog.db
        self._rules = dict(rules)
        self.selections = {source: select(archive, source, rule) for source, rule in rules.items()}
        self.standing: set[bytes] = set()
        """The messages whose original stays, though a copy goes."""
        self.notes: dict[Source, str] = {}
        """How each relative that was met is related."""

    def take_originals(self) -> None:
        """Go up from copies that have new ids, which the catalog does not link."""
        queue = deque(self.selections.values())
        while queue:
            ids = frozenset((copy := queue.popleft()).origins)
            for parent in self._parents(copy.source) if ids else ():
                if parent not in self._rules:
                    rule = self._rules[parent] = Rule(copies=forgotten.names(ids))
                    self.selections[parent] = select(self._archive, parent, rule)
                    queue.append(self.selections[parent])

    def take_copies(self) -> None:
        queue = deque(source for source, found in self.selections.items() if found.digests)
        for elder in {elder for source in queue for elder in self._related(_ELDERS, source)}:
            self._spare_originals(elder)
        for source in list(queue):
            for parent in self._parents(source):
                if self.selections[source].origins:
                    self.notes[parent] = _HAS_ORIGINALS
                elif self._pass_up(source, parent):
                    queue.append(parent)
        while queue:
            source = queue.popleft()
            for heir, goes_whole in self._heirs(source).items():
                if self._pass_on(self.selections[source], heir, goes_whole=goes_whole):
                    queue.append(heir)

    def gone(self, found: Selection) -> set[bytes]:
        """The messages of a selection of which no copy may stay, in any session."""
        return found.copies - found.kept_copies - self.standing

    def _spare_originals(self, elder: Source) -> None:
        found = self.selections.get(elder, Selection(elder))
        if found.is_whole:
            return
        for generation in self._archive.generations(elder.id):
            for record in all_records(self._archive, elder, generation):
                if not (
                    found.digests and forgotten.holds(found.digests, record.data, record.events)
                ):
                    self.standing.update(forgotten.copy_digests(record.events))
        self.notes[elder] = _HAS_ORIGINALS

    def _heirs(self, source: Source) -> dict[Source, bool]:
        """The sessions that drew on this one, and whether each goes whole."""
        heirs = dict.fromkeys(self._related(_FORKS, source), False)
        takes_all = self._rules[source].takes_all
        for row, kind, is_guess in self._db.execute(_CHILDREN, (source.session_id, source.harness)):
            [child] = self._archive.sources("id = ?", row)
            is_part = kind.endswith("/subagent") and not is_guess and child.agent == source.agent
            heirs[child] = kind == REVIEW or (is_part and takes_all)
        return heirs

    def _pass_up(self, source: Source, parent: Source) -> bool:
        """A subagent reports to its parent, whose events then echo what it said."""
        kind = self._db.execute(_KIND, (source.id,)).get or ""
        if not kind.endswith("/subagent") or self._rules.get(parent, _NOTHING).takes_all:
            return False
        gone = self.selections[source].messages

        def is_own(message: Message) -> bool:
            return message.message_id in gone and not forgotten.is_copy(self.standing, [message])

        self.notes.setdefault(parent, "started a forgotten session; its own messages stay")
        own = select(self._archive, source, Rule(picks=is_own))
        return self._pass_on(own, parent, goes_whole=False)

    def _pass_on(self, found: Selection, heir: Source, *, goes_whole: bool) -> bool:
        """True if the heir now loses more than before."""
        rule = self._rules.get(heir, _NOTHING)
        if rule.takes_all:
            return False
        self.notes.setdefault(heir, "was started from a forgotten session; its own messages stay")
        legacy = rule.legacy | self._rules[found.source].legacy
        legacy |= Legacy(frozenset(found.marks), frozenset(found.probes))
        copies = (rule.copies or frozenset()) | self.gone(found)
        rule = Rule() if goes_whole else replace(rule, copies=copies, legacy=legacy)
        before = self.selections.get(heir, Selection(heir))
        self._rules[heir], self.selections[heir] = rule, select(self._archive, heir, rule)
        return not self.selections[heir].digests <= before.digests

    def _related(self, sql: str, source: Source) -> list[Source]:
        rows = self._db.execute(sql, (source.id,))
        return [self._archive.sources("id = ?", row)[0] for (row,) in rows]

    def _parents(self, source: Source) -> list[Source]:
        parent = self._db.execute(_PARENT, (source.id,)).get or ""
        return self._archive.sources("session_id = ? AND harness = ?", parent, source.harness)
