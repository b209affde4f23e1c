"""Bring the catalog up to date with the archive, a session at a time.

This is the only way from records to rows. A first import, an append, a rebuild and `forget` all
come through here, so they cannot disagree.
"""

from collections.abc import Sequence
from functools import cache, reduce

from msgspec import Struct, field
from msgspec.structs import replace

from pondpool.contract.reports import Problem
from pondpool.engine.archive import forgotten
from pondpool.engine.archive.blocks import Block
from pondpool.engine.archive.database import Damaged, Database
from pondpool.engine.archive.store import Archive, ArchivedSession, Generation
from pondpool.engine.catalog import sessions, totals
from pondpool.engine.catalog.message_writer import MessageWriter, SessionContext
from pondpool.engine.catalog.prompts import Prompts
from pondpool.engine.catalog.records import MOST_PROBLEMS, Record, RecordReader, skipped_record
from pondpool.engine.catalog.redact import RowRedactor, merge
from pondpool.engine.catalog.schema import UNREPORTED_DAMAGE
from pondpool.engine.catalog.scrub import Scrubber
from pondpool.engine.catalog.sessions import GenerationProgress, SessionState
from pondpool.engine.catalog.side_files import NamedLate, SideFiles
from pondpool.engine.catalog.texts import Texts
from pondpool.harnesses.events import Event, Facts, Message

_NAMED_PER_SESSION = 5
_NEVER = 1 << 62


class Tally(Struct):
    """Running totals of what a writer has derived, for the sync's report."""

    sessions: set[int] = field(default_factory=set)
    messages: int = 0
    records: int = 0
    skipped: int = 0
    bytes: int = 0
    problems: list[Problem] = field(default_factory=list)


class Deriver:
    """Derives the sessions that have changed, inside the caller's transactions."""

    def __init__(
        self, archive: Archive, catalog: Database, redactor: RowRedactor, tally: Tally
    ) -> None:
        self.archive = archive
        self.catalog = catalog
        self.redactor = redactor
        self.tally = tally
        self.texts = Texts(catalog, archive)
        self.forgotten = forgotten.Everywhere(archive)
        self.has_new_rows = False
        self.changed_rows: set[int] = set()

    def advance(self, budget: int) -> bool:
        """Derive about `budget` bytes of what is pending. Return whether that was all of it."""
        self.queue_changes()
        limit = self.tally.bytes + budget
        sql = "SELECT archived FROM derivation WHERE pending ORDER BY archived LIMIT 1"
        while (pending := self.catalog.value(sql)) and self.tally.bytes < limit:
            _Derivation(self, self.archive.session(pending)).advance(limit)
        if self.has_new_rows:
            sessions.adopt(self.catalog)
        totals.settle(self.catalog.db, self.changed_rows)
        return not pending

    def queue_changes(self) -> None:
        changed = self.archive.sessions("revision > ?", self.catalog.meta("revision"))
        self.catalog.db.executemany(
            "INSERT INTO derivation (archived, harness) VALUES (?, ?)"
            " ON CONFLICT DO UPDATE SET pending = 1",
            [(archived.id, archived.harness) for archived in changed],
        )
        self.catalog.set_meta("revision", self.archive.revision)


class _OutOfOrder(Exception):
    """A generation starts before one that is already derived."""


class _Derivation:
    """Derives one session, from where the last batch stopped."""

    def __init__(self, deriver: Deriver, archived: ArchivedSession) -> None:
        self._deriver = deriver
        self._archive, self._catalog = deriver.archive, deriver.catalog
        self._archived = archived
        sql = "SELECT session, skipped, state FROM derivation WHERE archived = ?"
        self._row, self._skipped, state = self._catalog.db.execute(sql, (archived.id,)).get
        self._state = SessionState.decode(state)
        every = self._archive.generations(archived.id)
        self._all_generations = {each.id: each for each in every}
        self._generations = {each.id: each for each in every if each.kind == "transcript"}
        self._scrubber = Scrubber(self._archive, archived, deriver.forgotten)
        self._files = SideFiles(self._archive, archived, self._state, self._scrubber)
        self._prompts = Prompts(
            self._archive,
            self._catalog,
            deriver.texts,
            deriver.redactor,
            archived,
            every,
            self._state,
            self._scrubber,
        )
        self._context: SessionContext | None = None

    def advance(self, limit: int) -> None:
        state = self._state
        if state.epoch != self._archived.epoch:
            state.epoch, state.began = self._archived.epoch, {}
            return self._start_over()
        withdrawn = state.tail.rows
        if not (self._files.are_as_entered() and self._prompts.withdraw(self._row)):
            return self._start_over()
        self._deriver.tally.messages -= withdrawn
        in_order = sorted(self._generations.values(), key=lambda g: state.began.get(g.id, _NEVER))
        try:
            is_done = all(self._derive(generation, limit) for generation in in_order)
        except (_OutOfOrder, NamedLate):
            return self._start_over()
        if is_done and not self._files.erase_unnamed():
            return self._start_over()
        is_done = is_done and self._derive_the_rest(limit)
        for where, fault in self._files.faults[:_NAMED_PER_SESSION]:
            self._report(where, 0, fault)
        facts = self._facts()
        if self._scrubber.learn(self._catalog, facts):
            self._deriver.queue_changes()
            return self._start_over()
        if (
            is_done
            and self._row
            and state.owner != (owner := sessions.owner(self._archived, facts))
        ):
            state.owner = owner
            return self._start_over()
        if self._row:
            sessions.update(self._catalog, self._row, facts, state)
            sessions.locate(self._catalog, self._row, self._archive, self._archived)
            self._deriver.changed_rows.add(self._row)
        is_adopted = bool(facts.parent_key and not facts.parent_session_id)
        self._catalog.db.execute(
            "UPDATE derivation SET pending = ?, session = ?, adopted = ?, skipped = ?, state = ?"
            " WHERE archived = ?",
            (not is_done, self._row, is_adopted, self._skipped, state.encode(), self._archived.id),
        )
        return None

    def _start_over(self) -> None:
        if self._row:
            sessions.drop(self._catalog, self._row)
            self._deriver.tally.messages -= self._state.messages
        sessions.restart(self._catalog, self._archived.id, self._state)

    def _facts(self) -> Facts:
        """Merge the session's facts. Those from outside the records outweigh those in them."""
        progress = self._state.progress
        by_rank = sorted(progress, key=lambda number: self._all_generations[number].rank)
        outside = map(self._deriver.redactor.facts, self._archive.stream_facts(self._archived.id))
        facts = reduce(merge, [*(progress[number].facts for number in by_rank), *outside], Facts())
        return (
            replace(facts, deleted=True) if self._archive.is_deleted(self._archived.id) else facts
        )

    def _derive(self, generation: Generation, limit: int) -> bool:
        progress = self._state.progress.setdefault(generation.id, GenerationProgress())
        if progress.size == generation.size:
            return True
        if self._context:
            self._context.twins = None
        reader = RecordReader(self._archived, generation, progress.bookmark)
        is_done = True
        for block in self._archive.blocks(generation.id, progress.bookmark.number):
            if self._deriver.tally.bytes >= limit:
                is_done = False
                break
            reader = self._derive_block(generation, block, reader)
            if reader.is_past(block):
                progress.text = 0
        progress.bookmark = reader.bookmark()
        if is_done:
            progress.size = generation.size
        return is_done

    def _derive_block(
        self, generation: Generation, block: Block, reader: RecordReader
    ) -> RecordReader:
        tally = self._deriver.tally
        try:
            data = self._archive.read(block.id)
        except Damaged:
            self._catalog.set_meta(UNREPORTED_DAMAGE, 1)
            fault = "the archive's copy is damaged here; run `pondpool verify`"
            self._skip(generation.where, Record(reader.bookmark().line + 1, b"", fault=fault))
            reader.records(block.closed(), b"")
            return reader
        before = reader.bookmark() if self._scrubber else None
        records = reader.records(block, data)
        if before and (scrubbed := self._scrubber.scrub(data, before, records)):
            self._archive.scrub_block(block.id, data := scrubbed)
            copies, reader = reader.copies, RecordReader(self._archived, generation, before)
            records = reader.records(block.closed(), data)
            reader.copies = copies  # the answer to an erased copy may be in the next block
        events: list[Event] = []
        for record in records:
            events += record.events
            tally.bytes += len(record.data) + 1
            if record.fault:
                self._skip(generation.where, record)
        tally.records += len(records)
        self._enter(generation, block, data, events)
        return reader

    def _enter(
        self, generation: Generation, block: Block, data: bytes, events: list[Event]
    ) -> None:
        state, deriver = self._state, self._deriver
        progress = state.progress[generation.id]
        branch = progress.facts.branch
        for event in events:
            if isinstance(event, Facts):
                progress.facts = merge(progress.facts, deriver.redactor.facts(event))
        first = next((event for event in events if isinstance(event, Message)), None)
        if first and not first.timestamp and (began := self._facts().created_at):
            # Some harnesses give a time only to the session.
            events = [_dated(event, began) for event in events]
            first = replace(first, timestamp=began)
        if first and generation.id not in state.began:
            is_earlier = any(first.timestamp < time for time in state.began.values())
            state.began[generation.id] = first.timestamp
            if is_earlier:
                raise _OutOfOrder
        if not events or not (first or self._row):
            return
        context = self._context = self._context or self._open_context()
        for run, output_bytes in self._files.completed(events):
            # A large output gets a `text` row of its own, so its neighbours stay cheap to read.
            progress.text = 0 if output_bytes else progress.text
            branch = self._write(context, generation, run, block, data, branch)
            progress.text = 0 if output_bytes else progress.text
            deriver.tally.bytes += output_bytes

    def _derive_the_rest(self, limit: int) -> bool:
        """Add what no transcript holds: other side files, and then prompts."""
        for generation, message in self._files.unnamed():
            block = next(self._archive.blocks(generation.id))
            self._append(generation, [message], block, self._archive.read(block.id))
            self._deriver.tally.bytes += generation.size
            if self._deriver.tally.bytes >= limit:
                return False
        for generation, messages, block, data in self._prompts.unheld(self._row):
            self._append(generation, messages, block, data)
        return True

    def _append(
        self, generation: Generation, events: Sequence[Event], block: Block, data: bytes
    ) -> None:
        progress = self._state.progress.setdefault(generation.id, GenerationProgress())
        progress.stretch, progress.text = self._state.stretches, 0
        self._context = self._context or self._open_context()
        context = replace(self._context, generations=self._all_generations, twins={})
        self._write(context, generation, events, block, data)

    def _write(
        self,
        context: SessionContext,
        generation: Generation,
        events: Sequence[Event],
        block: Block,
        data: bytes,
        branch: str | None = None,
    ) -> str | None:
        """Write events that begin on `branch`, and return the branch on which they end."""
        state, deriver = self._state, self._deriver
        before = state.messages
        writer = MessageWriter(context, generation, events, branch)
        writer.enter(block.id, data)
        if added := state.messages - before:
            deriver.tally.messages += added
            deriver.tally.sessions.add(self._archived.id)
        return writer.branch

    def _open_context(self) -> SessionContext:
        deriver, state, archived = self._deriver, self._state, self._archived
        if not self._row:
            state.owner = state.owner or sessions.owner(archived, self._facts())
            self._row = sessions.create(self._catalog, archived, state.owner)
            deriver.has_new_rows = True

        @cache
        def is_fork(other: int) -> bool:
            began = min(state.began.values())
            return sessions.is_fork(self._catalog, other, archived, self._facts(), began)

        db, generations = self._catalog.db, self._generations
        return SessionContext(
            db, deriver.texts, deriver.redactor, self._row, state, generations, is_fork
        )

    def _skip(self, where: str, record: Record) -> None:
        self._deriver.tally.skipped += 1
        self._skipped += 1
        if self._skipped <= _NAMED_PER_SESSION:
            self._report(where, record.line, record.fault or "")

    def _report(self, where: str, line: int, fault: str) -> None:
        tally, clean = self._deriver.tally, self._deriver.redactor.text
        found = (clean(where), line, clean(fault)[:300])
        self._catalog.db.execute(
            "INSERT INTO skipped VALUES (?, ?, ?, ?)", (self._archived.id, *found)
        )
        if len(tally.problems) < MOST_PROBLEMS:
            tally.problems.append(skipped_record(self._archived.harness, *found))


def _dated(event: Event, time: int) -> Event:
    is_undated = isinstance(event, Message) and not event.timestamp
    return replace(event, timestamp=time) if is_undated else event
