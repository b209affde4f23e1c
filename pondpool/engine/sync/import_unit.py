"""Take one unit into the archive, and remember how that went."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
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
from pondpool.harnesses.base import BadContent, FileStream, RowStream, SourceError, Unit
from pondpool.harnesses.events import Facts

_FIRST_RETRY_SECONDS = 5
_LAST_RETRY_SECONDS = 3600
_MOST_PROBLEMS = 10
_LAST_ROWS = """
    SELECT s.session_id, s.agent, t.name, g.location, s.id, t.facts, g.cursor
    FROM sighting v CROSS JOIN session s ON s.id = v.session
    CROSS JOIN stream t ON t.session = s.id CROSS JOIN generation g ON g.stream = t.id
    WHERE v.unit = ? AND t.format = ? AND g.origin IS NULL ORDER BY g.id
"""


class UnitImport:
    def __init__(
        self, config: Config, archive: Archive, job: ImportJob, redact: Callable[[str], str]
    ) -> None:
        self._config = config
        self._archive = archive
        self._job = job
        self._redact = redact
        self._stamp = job.unit.stamp
        self._sessions: set[int] = set()
        self._may_pass = False
        """Whether a problem might be gone at a later try, though the source stays as it is."""
        self.problems: list[Problem] = []

    def run(self) -> Iterator[int]:
        """Yields the bytes just stored, wherever the batch may end."""
        job = self._job
        unit = self._archive.value(
            "INSERT INTO unit (format, path, stamp) VALUES (?, ?, '')"
            " ON CONFLICT DO UPDATE SET stamp = '' RETURNING id",
            job.harness.name,
            os.fsencode(job.unit.path),
        )
        is_known = self._archive.value("SELECT 1 FROM sighting WHERE unit = ? LIMIT 1", unit)
        is_partial = job.unit.recent_only and bool(is_known)
        rows = [] if is_partial else self._archive.rows(_LAST_ROWS, unit, job.harness.name)
        last_rows = {row[:4]: row[4:] for row in rows}
        for stream in self._streams(replace(job.unit, recent_only=is_partial)):
            try:
                if not (isinstance(stream, RowStream) and self._is_as_before(stream, last_rows)):
                    yield from self._take(stream, unit)
            except SourceError as error:
                where = stream.path if isinstance(stream, FileStream) else stream.location
                self._note(Problem(job.harness.name, printable(where), str(error)), error)
        self._finish(unit, is_partial=is_partial)

    def _streams(self, unit: Unit) -> Iterator[FileStream | RowStream]:
        job = self._job
        try:
            with blamed_on_source():
                for found in job.harness.streams(job.root, unit):
                    if isinstance(found, Problem):
                        self._note(found)
                    else:
                        yield found
        except SourceError as error:
            if not isinstance(error.__cause__, FileNotFoundError):  # moved since it was listed
                self._note(Problem(job.harness.name, printable(job.unit.path), str(error)))

    def _is_as_before(self, stream: RowStream, last_rows: Mapping[tuple[Any, ...], Any]) -> bool:
        """A database holds thousands of sessions, and a change to it concerns one or two."""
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

    def _take(self, stream: FileStream | RowStream, unit: int) -> Iterator[int]:
        archive, job = self._archive, self._job
        if is_excluded(self._config, stream.facts):
            self._stamp = excluding(self._config, job.unit.stamp)
            return
        with blamed_on_source():  # names and facts that are not Unicode
            msgspec.json.encode((stream.session_id, stream.name, stream.facts))
        session = self._session(stream)
        self._sessions.add(session)
        archive.db.execute("INSERT OR IGNORE INTO sighting VALUES (?, ?)", (session, unit))
        if archive.db.changes():
            archive.touch(session)
        copier = StreamCopier(archive, session, self._stream(session, stream))
        if isinstance(stream, FileStream):
            yield from copier.copy_file(stream, job.root)
        else:
            yield from copier.copy_rows(stream)

    def _session(self, stream: FileStream | RowStream) -> int:
        """Equal ids are one session only within one agent of one harness."""
        facts = stream.facts
        harness = (facts.source_agent or self._job.harness.name).partition("/")[0]
        names = (stream.session_id, harness, facts.agent_id or "")
        sql = "SELECT id FROM session WHERE session_id = ? AND harness = ? AND agent = ?"
        insert = "INSERT INTO session (session_id, harness, agent) VALUES (?, ?, ?) RETURNING id"
        return int(self._archive.value(sql, *names) or self._archive.value(insert, *names))

    def _stream(self, session: int, stream: FileStream | RowStream) -> int:
        archive = self._archive
        names = (session, self._job.harness.name, stream.name)
        sql = "SELECT id, facts FROM stream WHERE session = ? AND format = ? AND name = ?"
        row, stored = archive.db.execute(sql, names).get or (None, "{}")
        facts = merge(msgspec.json.decode(stored, type=Facts), stream.facts)
        encoded = msgspec.json.encode(facts).decode()
        if encoded != stored and forgotten.UNTITLED in forgotten.load(archive, session):
            encoded = msgspec.json.encode(forgotten.without_title(facts)).decode()
        if row is None or encoded != stored:
            row = archive.value(
                "INSERT INTO stream (session, format, name, precedence, facts)"
                " VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET facts = excluded.facts RETURNING id",
                *names,
                stream.precedence,
                encoded,
            )
            archive.touch(session)
        return int(row)

    def _note(self, problem: Problem, cause: SourceError | None = None) -> None:
        self._may_pass |= not isinstance(cause, BadContent)
        if len(self.problems) < _MOST_PROBLEMS:
            location, message = (
                self._redact(printable(text)) for text in (problem.location, problem.message)
            )
            self.problems.append(replace(problem, location=location, message=message))

    def _finish(self, unit: int, *, is_partial: bool) -> None:
        archive = self._archive
        failures, retry_at, problems = 0, None, None
        if self.problems:
            failures = (archive.value("SELECT failures FROM unit WHERE id = ?", unit) or 0) + 1
            delay = min(_FIRST_RETRY_SECONDS << min(failures - 1, 20), _LAST_RETRY_SECONDS)
            retry_at = time.time() + delay if self._may_pass else None
            problems = msgspec.json.encode(self.problems).decode()
        elif self._stamp == self._job.unit.stamp and not is_partial:
            _lose_sight(archive, unit, but=self._sessions)
        archive.db.execute(
            "UPDATE unit SET stamp = ?, failures = ?, retry_at = ?, problems = ? WHERE id = ?",
            (self._stamp, failures, retry_at, problems, unit),
        )


def drop_unit(archive: Archive, harness: str, path: bytes) -> None:
    """Its sessions stay archived."""
    sql = "DELETE FROM unit WHERE format = ? AND path = ? RETURNING id"
    if unit := archive.value(sql, harness, path):
        _lose_sight(archive, unit, but=set())


def _lose_sight(archive: Archive, unit: int, *, but: set[int]) -> None:
    sighted = archive.db.execute("SELECT session FROM sighting WHERE unit = ?", (unit,))
    for session in {session for (session,) in sighted} - but:
        archive.db.execute("DELETE FROM sighting WHERE session = ? AND unit = ?", (session, unit))
        archive.touch(session)
