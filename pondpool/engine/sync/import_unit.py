"""Copy one unit's streams into the archive, and record how that went."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any

import msgspec
from msgspec.structs import replace

from pondpool.config import Config
from pondpool.contract.reports import Problem
from pondpool.engine.archive import forgotten
from pondpool.engine.archive.store import Archive, printable
from pondpool.engine.catalog.redact import merge
from pondpool.engine.projects import is_excluded
from pondpool.engine.sync.chunks import blamed_on_source
from pondpool.engine.sync.copy import StreamCopier
from pondpool.engine.sync.scan import ImportJob, excluding
from pondpool.engine.sync.side_files import SideFileImport
from pondpool.harnesses import prompt_history
from pondpool.harnesses.base import BadContent, FileStream, RowStream, SourceError, Unit
from pondpool.harnesses.events import Facts
from pondpool.registry import SIDE_FILES

_FIRST_RETRY_SECONDS = 5
_LAST_RETRY_SECONDS = 3600
_MOST_PROBLEMS = 10


class UnitImport:
    """The import of one file or database, which may span batches."""

    def __init__(
        self, config: Config, archive: Archive, job: ImportJob, redact: Callable[[str], str]
    ) -> None:
        self._config = config
        self._archive = archive
        self._job = job
        self._redact = redact
        self._stamp = job.unit.stamp
        self._sessions: set[int] = set()
        self._changed: set[int] = set()
        self._is_history = job.unit.path == prompt_history.file(job.harness.name, job.root)
        self._is_worth_retrying = False
        """Whether a problem might be gone at a later try, though the source stays as it is."""
        self.problems: list[Problem] = []

    def run(self) -> Iterator[int]:
        """Import the unit. Yield the count of bytes just stored, wherever a batch may end."""
        job = self._job
        unit, failures = self._archive.begin_unit(job.harness.name, os.fsencode(job.unit.path))
        is_partial = job.unit.recent_only and bool(self._archive.sighted_in(unit))
        last_rows = {} if is_partial else self._last_rows(unit)
        for stream in self._streams(replace(job.unit, recent_only=is_partial)):
            try:
                if not (isinstance(stream, RowStream) and self._is_unchanged(stream, last_rows)):
                    yield from self._import_stream(stream, unit)
            except SourceError as error:
                where = stream.path if isinstance(stream, FileStream) else stream.location
                self._note(Problem(job.harness.name, printable(where), str(error)), error)
        if not (self.problems or is_partial) and self._stamp == job.unit.stamp:
            self._archive.keep_sightings(unit, self._sessions)
        if job.harness.name in SIDE_FILES and not self._is_history:
            side_files = SideFileImport(self._archive, job, self._note)
            yield from side_files.run(unit, self._sessions, self._changed)
        delay = min(_FIRST_RETRY_SECONDS << min(failures, 20), _LAST_RETRY_SECONDS)
        retry_at = time.time() + delay if self._is_worth_retrying else None
        self._archive.end_unit(unit, self._stamp, self.problems, retry_at)

    def _last_rows(self, unit: int) -> Mapping[tuple[Any, ...], Any]:
        name = self._job.harness.name
        if self._is_history:
            return self._archive.prompt_streams(name)
        return self._archive.row_streams(unit, name)

    def _streams(self, unit: Unit) -> Iterator[FileStream | RowStream]:
        job = self._job
        try:
            with blamed_on_source():
                for found in (
                    prompt_history.streams(job.harness.name, unit.path)
                    if self._is_history
                    else job.harness.streams(job.root, unit)
                ):
                    if isinstance(found, Problem):
                        self._note(found, BadContent() if self._is_history else None)
                    else:
                        yield found
        except SourceError as error:
            if not isinstance(error.__cause__, FileNotFoundError):  # moved since it was listed
                self._note(Problem(job.harness.name, printable(job.unit.path), str(error)))

    def _is_unchanged(self, stream: RowStream, last_rows: Mapping[tuple[Any, ...], Any]) -> bool:
        """Check a row stream cheaply: a write to a database touches few of its sessions."""
        facts = stream.facts
        names = (stream.session_id, facts.agent_id or "", stream.name, os.fsencode(stream.location))
        session, stored, cursor = last_rows.get(names, (0, "", None))
        with blamed_on_source():
            if cursor is None or stream.read(cursor).cursor != cursor:
                return False
            if msgspec.json.encode(facts).decode() != stored:
                known = msgspec.json.decode(stored, type=Facts)
                if merge(known, facts) != known:
                    return False
        self._sessions.add(session)
        return True

    def _import_stream(self, stream: FileStream | RowStream, unit: int) -> Iterator[int]:
        archive, job = self._archive, self._job
        if is_excluded(self._config, stream.facts) or self._may_be_excluded(stream):
            self._stamp = excluding(self._config, job.unit.stamp)
            return
        with blamed_on_source():  # refuse names and facts that are not Unicode
            msgspec.json.encode((stream.session_id, stream.name, stream.facts))
        harness = (stream.facts.source_agent or job.harness.name).partition("/")[0]
        session = archive.ensure_session(stream.session_id, harness, stream.facts.agent_id or "")
        self._sessions.add(session)
        self._changed.add(session)
        if stream.kind == "transcript":
            archive.add_sighting(session, unit)
        declared = SIDE_FILES.get(job.harness.name)
        cue = declared.outputs.encode() if declared and declared.outputs else None
        copier = StreamCopier(archive, session, self._stream(session, stream), cue=cue)
        if isinstance(stream, FileStream):
            yield from copier.copy_file(stream, job.root)
        else:
            yield from copier.copy_rows(stream)

    def _may_be_excluded(self, stream: FileStream | RowStream) -> bool:
        """A prompt may not say where it was typed. Only its session's transcript can clear it."""
        if stream.kind != "prompts" or not self._config.archive.exclude_projects:
            return False
        names = stream.session_id, self._job.harness.name
        known = self._archive.sessions("session_id = ? AND harness = ?", *names)
        told = (facts for each in known for facts in self._archive.stream_facts(each.id))
        facts = reduce(merge, told, stream.facts)
        return not facts.project or is_excluded(self._config, facts)

    def _stream(self, session: int, stream: FileStream | RowStream) -> int:
        """Store what the harness knows of the stream, and return the stream's row id."""
        names = (session, self._job.harness.name, stream.name)
        row, stored = self._archive.stream(*names)
        facts = merge(stored, stream.facts)
        if facts != stored and forgotten.UNTITLED in forgotten.load(self._archive, session):
            facts = forgotten.without_title(facts)
        if row and msgspec.json.encode(facts) == msgspec.json.encode(stored):
            return row
        return self._archive.put_stream(*names, stream.precedence, facts, stream.kind)

    def _note(self, problem: Problem, cause: SourceError | None = None) -> None:
        self._is_worth_retrying |= not isinstance(cause, BadContent)
        if len(self.problems) < _MOST_PROBLEMS:
            location, message = (
                self._redact(printable(text)) for text in (problem.location, problem.message)
            )
            self.problems.append(replace(problem, location=location, message=message))
