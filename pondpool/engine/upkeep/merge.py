"""Merge another machine's archive into this one.

Erasures go first, so that nothing forgotten on either side is ever committed here. The rest is
copied a generation at a time, and compared before it is, so a merge can stop anywhere and be run
again.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import reduce

import msgspec
from msgspec import Struct, field

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.reports import Problem, Progress
from pondpool.engine.archive import erasures, forgotten, locks, patterns, side_files
from pondpool.engine.archive.database import Damaged, explained
from pondpool.engine.archive.graft import Graft
from pondpool.engine.archive.side_files import SideFile
from pondpool.engine.archive.store import Archive, ArchivedSession, Generation, printable
from pondpool.engine.catalog import redact
from pondpool.engine.projects import is_excluded
from pondpool.engine.sync.scan import low_disk
from pondpool.engine.sync.writer import BATCH_BYTES, Writer
from pondpool.engine.upkeep.other_archive import Erasures, machine_of, namesake
from pondpool.harnesses import FORMATS
from pondpool.harnesses.base import StreamKind
from pondpool.harnesses.events import Facts

_BATCH_SECONDS = 1.0
_STREAMS = "SELECT id, format, name, precedence, facts, kind, lack FROM stream WHERE session = ?"


class Merged(Struct):
    """What a merge added."""

    machine: str
    sessions: int = 0
    """How many were new or grew."""
    messages: int = 0
    excluded: int = 0
    """How many sessions `archive.exclude_projects` kept out."""
    problems: list[Problem] = field(default_factory=list)


class _Stream(Struct, frozen=True):
    """A stream of the other archive."""

    id: int
    format: str
    name: str
    precedence: int
    facts: Facts
    kind: StreamKind
    lack: str | None


def merge(
    config: Config,
    theirs: Archive,
    new: Erasures,
    *,
    machine: str | None = None,
    erase: bool = True,
    progress: Progress | None = None,
) -> Merged:
    """Add what `theirs` holds. Without `erase`, the sessions in `new.losses` stay as they are."""
    merger = _Merger(config, theirs, machine)
    spared = set() if erase else set(map(_names, new.losses))
    waiting = deque(each for each in theirs.sessions() if _names(each) not in spared)
    total, data = len(waiting), config.places.data
    with explained(data), locks.syncing(data), closing(Writer(config)) as writer:
        with writer.batch(has_more=lambda: True) as batch:
            erased = {each: new.sessions[each] for each in waiting if each in new.sessions}
            everywhere = set() if spared else new.everywhere
            if erased or everywhere:
                erasures.adopt(config.places, erased, everywhere)
            # What the other machine masks must stay masked.
            in_force = dict.fromkeys(patterns.stored(theirs)) | patterns.stored(batch.archive)
            patterns.store(batch.archive, in_force)
        while True:
            if cramped := low_disk(config):
                raise RecallError("unavailable", f"{cramped.message}; then import again")
            with writer.batch(has_more=lambda: bool(waiting)) as batch:
                stored, end = 0, time.monotonic() + _BATCH_SECONDS
                while waiting and stored < BATCH_BYTES and time.monotonic() < end:
                    stored += merger.take(batch.archive, waiting.popleft())
            if progress:
                progress(total - len(waiting), total)
            if writer.is_current and not waiting:
                break
        writer.finish()
    report = merger.report
    report.messages = max(0, writer.tally.messages) if report.sessions else 0
    return report


def _names(archived: ArchivedSession) -> tuple[str, str, str]:
    return archived.session_id, archived.harness, archived.agent


class _Merger:
    """Takes sessions from the other archive, inside the caller's batches."""

    def __init__(self, config: Config, theirs: Archive, machine: str | None) -> None:
        self._config = config
        self._theirs = theirs
        self._is_named = machine is not None
        self.report = Merged(machine or machine_of(theirs))

    def take(self, ours: Archive, other: ArchivedSession) -> int:
        """Add what this archive lacks of one session. Return the count of bytes stored."""
        streams = list(self._streams(other))
        if not streams or self._is_excluded(streams):
            self.report.excluded += bool(streams)
            return 0
        own = namesake(ours, other)
        session = own.id if own else ours.ensure_session(*_names(other))
        machine = other.machine or self.report.machine
        is_renamed = own and own.machine and self._is_named and not other.machine
        if not ours.generations(session) or (is_renamed and own and own.machine != machine):
            self._move(ours, session, own.machine if own else "", machine)
        erased = forgotten.load(ours, session)
        has_husks = ours.has_husks(session)
        sizes = [
            size
            for stream in streams
            if not _is_erased(stream, erased, has_husks=has_husks)
            for size in self._take_stream(ours, session, stream, erased)
        ]
        if sizes:
            ours.touch(session)
            self.report.sessions += 1
        return sum(sizes)

    def _streams(self, other: ArchivedSession) -> Iterator[_Stream]:
        for row in self._theirs.rows(_STREAMS, other.id):
            try:
                facts = msgspec.json.decode(row[4], type=Facts)
            except msgspec.DecodeError:
                facts = Facts()
            if row[1] in FORMATS:
                yield _Stream(row[0], row[1], row[2], row[3], facts, row[5], row[6])
            else:
                self._note(
                    f"its {row[1]} sessions were left out; upgrade pondpool, and import again"
                )

    def _is_excluded(self, streams: list[_Stream]) -> bool:
        in_order = sorted(streams, key=lambda stream: stream.precedence)
        facts = reduce(redact.merge, (stream.facts for stream in in_order))
        is_unplaced = not facts.project and all(each.kind == "prompts" for each in streams)
        has_exclusions = bool(self._config.archive.exclude_projects)
        return (is_unplaced and has_exclusions) or is_excluded(self._config, facts)

    def _move(self, ours: Archive, session: int, before: str, machine: str) -> None:
        ours.db.execute(
            "UPDATE session SET machine = :now WHERE id = :session;"
            "UPDATE generation SET machine = :now WHERE machine = :before"
            " AND stream IN (SELECT id FROM stream WHERE session = :session)",
            {"session": session, "before": before, "now": machine},
        )
        ours.touch(session)

    def _take_stream(
        self, ours: Archive, session: int, stream: _Stream, erased: set[bytes]
    ) -> Iterator[int]:
        """Yield the count of bytes stored, for each generation that is new or has grown."""
        row, stored = ours.stream(session, stream.format, stream.name)
        held = ours.generations_of(row) if row else []
        is_own = any(not generation.machine for generation in held)
        facts = stored if is_own else redact.merge(stored, stream.facts)
        facts = forgotten.without_title(facts) if forgotten.UNTITLED in erased else facts
        if row is None or facts != stored:
            names = session, stream.format, stream.name
            row = ours.put_stream(*names, stream.precedence, facts, stream.kind)
        generations = self._theirs.generations_of(stream.id)
        if not is_own and (generations or not held):
            side_files.set_lack(ours, session, row, stream.lack)
        for generation in generations:
            if (size := self._take_generation(ours, row, generation, bool(erased))) is not None:
                yield size

    def _take_generation(
        self, ours: Archive, stream: int, generation: Generation, has_erased: bool
    ) -> int | None:
        graft, held = Graft(ours, self._theirs, generation), ours.generations_of(stream)
        if any(map(graft.is_within, reversed(held))):
            return None
        machine = generation.machine or self.report.machine
        # A generation of this machine's must go on matching its source, so it is never added to.
        last = next((each for each in reversed(held) if each.machine == machine), None)
        if last and (size := graft.extend(last)) is not None:
            target = last.id
        else:
            target, size = graft.add(stream, last or next(reversed(held), None), machine)
        # Half a forgotten line has no known digest.
        ours.set_unfinished(target, b"" if has_erased else self._unfinished(generation))
        ours.db.execute("UPDATE generation SET followed = size WHERE id = ?", (target,))
        if graft.damaged:
            self._note("some of its blocks are damaged; `pondpool verify` names their sessions")
        return size

    def _unfinished(self, generation: Generation) -> bytes:
        try:
            return self._theirs.unfinished(generation.id)
        except Damaged:
            return b""

    def _note(self, message: str) -> None:
        problem = Problem("import", printable(self._theirs.path), message)
        if problem not in self.report.problems:
            self.report.problems.append(problem)


def _is_erased(stream: _Stream, erased: set[bytes], *, has_husks: bool) -> bool:
    """Whether a side file would only be erased again as its session is derived."""
    file = SideFile(stream.id, stream.format, stream.name, stream.kind)
    if stream.kind not in ("file", "label"):
        return False
    return file.is_among(erased) or (has_husks and file.kind == "file" and not file.is_output)
