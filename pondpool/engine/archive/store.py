"""The archive's tables. Whoever writes holds the write lock and a transaction."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import apsw
import msgspec
from msgspec import Struct

from pondpool.contract.errors import RecallError
from pondpool.contract.ids import sessions_named
from pondpool.contract.reports import Problem
from pondpool.engine.archive.blocks import Block, Codec, Kind, digest
from pondpool.engine.archive.database import Damaged, Database, Layout
from pondpool.engine.archive.migrations import FORMAT, MIGRATIONS, VIEWS
from pondpool.harnesses.base import IMPORTED, StreamKind
from pondpool.harnesses.events import Facts

LAYOUT = Layout(
    name="archive",
    format=FORMAT,
    application_id=int.from_bytes(b"ppAR"),
    schema=Path(__file__).with_name("schema.sql"),
    cache_kib=4096,
    migrations=MIGRATIONS,
)
_PAGE = 256  # blocks listed at a time
_BLOCKS = """
    SELECT b.id, p.number, b.kind, b.size, b.digest, b.scrubbed, b.damaged
    FROM piece p JOIN block b ON b.id = p.block WHERE p.generation = ?
"""
_GENERATIONS = """
    SELECT g.id, s.id, s.format, s.name, s.precedence, g.location, g.origin, g.cursor, g.size,
           s.kind, g.machine, g.followed
    FROM stream s JOIN generation g ON g.stream = s.id
"""
_ROW_STREAMS = """
    SELECT s.session_id, s.agent, t.name, g.location, s.id, t.facts, g.cursor
    FROM sighting v CROSS JOIN session s ON s.id = v.session
    CROSS JOIN stream t ON t.session = s.id CROSS JOIN generation g ON g.stream = t.id
    WHERE v.unit = ? AND t.format = ? AND g.origin IS NULL AND g.machine = '' ORDER BY g.id
"""
_PROMPT_STREAMS = """
    SELECT s.session_id, s.agent, t.name, g.location, s.id, t.facts, g.cursor
    FROM stream t CROSS JOIN session s ON s.id = t.session
    CROSS JOIN generation g ON g.stream = t.id
    WHERE t.kind = 'prompts' AND t.format = ? AND g.machine = '' ORDER BY g.id
"""


class ArchivedSession(Struct, frozen=True):
    """A session as the archive knows it."""

    id: int
    session_id: str
    harness: str
    agent: str
    epoch: int
    machine: str = ""
    """Where it came from, unless that is this machine."""

    @property
    def qualified(self) -> str:
        return f"{self.session_id}@{self.agent or self.harness}"


class Generation(Struct, frozen=True):
    """One version of a stream. It only grows; a source that is rewritten starts another."""

    id: int
    stream: int
    format: str
    name: str
    precedence: int
    location: bytes
    origin: bytes | None
    cursor: str | None
    size: int
    kind: StreamKind
    machine: str
    """Where `location` is, unless that is this machine."""
    followed: int

    @property
    def is_side_file(self) -> bool:
        return self.kind in ("file", "label")

    @property
    def rank(self) -> tuple[int, bool, int]:
        """Of two generations that hold the same message, the higher wins."""
        return self.precedence, not self.machine, self.id

    @property
    def where(self) -> str:
        return f"{self.machine}:" * bool(self.machine) + printable(self.location)


def current(generations: Iterable[Generation]) -> dict[int, Generation]:
    """Map each stream to its latest generation. If machines differ, the one that got furthest."""
    latest = {(each.stream, each.machine): each for each in generations}
    by_size = sorted(latest.values(), key=lambda each: (each.size, each.rank))
    return {each.stream: each for each in by_size}


def host_name() -> str:
    return printable(os.uname().nodename).partition(".")[0] or "localhost"


def printable(path: bytes | str | Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def unknown_session(given: str) -> RecallError:
    return RecallError("not_found", f"session not found: {given}; `pondpool session` lists them")


class Archive(Database):
    """A connection to the archive, with a method for each thing that is read or written there."""

    def __init__(self, path: Path, *, writable: bool = False) -> None:
        super().__init__(path, LAYOUT, writable=writable)
        self.codec = Codec()

    @classmethod
    def existing(cls, path: Path, *, migrate: bool = True) -> Self | None:
        """Open the archive for reading, or return None if nothing was ever archived.

        To `migrate` an older format is a write, and waits for any other writer.
        """
        if not path.exists():
            return None
        archive = cls(path)
        if migrate and archive.format() in LAYOUT.migrations:
            with suppress(apsw.ReadOnlyError):  # it can still be backed up, and restored from
                cls(path, writable=True).close()
        if archive.format() in LAYOUT.migrations:
            archive.read_as_current()
        if archive.format():
            return archive
        archive.close()
        return None

    def read_as_current(self) -> None:
        """Have this connection see an older format as today's. The file stays as it is."""
        self.db.execute(f"PRAGMA temp_store = MEMORY; {VIEWS.get(self.format(), '')}")

    @property
    def machine(self) -> str:
        """This machine's name. It is kept, since a laptop's host name follows its network."""
        return self.meta("machine") or host_name()

    @property
    def revision(self) -> int:
        return self.meta("revision") or 0

    def touch(self, session: int) -> None:
        """Mark a session as changed, so that the next batch derives what is new in it."""
        revision = self.revision + 1
        self.set_meta("revision", revision)
        self.db.execute("UPDATE session SET revision = ? WHERE id = ?", (revision, session))

    def redo(self, session: int) -> None:
        """Have the session derived again from its start."""
        self.db.execute("UPDATE session SET epoch = epoch + 1 WHERE id = ?", (session,))
        self.touch(session)

    def sessions(self, where: str = "1", *bindings: str | int) -> list[ArchivedSession]:
        columns = "id, session_id, harness, agent, epoch, machine"
        sql = f"SELECT {columns} FROM session WHERE {where} ORDER BY id"
        return [ArchivedSession(*row) for row in self.db.execute(sql, bindings)]

    def session(self, row: int) -> ArchivedSession:
        return self.sessions("id = ?", row)[0]

    def starting_with(self, prefix: str) -> list[ArchivedSession]:
        return self.sessions("session_id >= ? AND session_id < ?", prefix, prefix + "\U0010ffff")

    def find_session(self, given: str) -> ArchivedSession:
        """Find the one session that the operator means, with no help from the catalog."""
        given = printable(given)
        found = sessions_named(given, self.starting_with)
        if not found:
            raise unknown_session(given)
        if len(found) > 1:
            names = ", ".join(each.qualified for each in found[:20])
            raise RecallError("invalid", f"{given} names several sessions; give one of {names}")
        return found[0]

    def ensure_session(self, session_id: str, harness: str, agent: str) -> int:
        """Return the session's row id. Equal ids are one session only within one agent."""
        names = session_id, harness, agent
        sql = "SELECT id FROM session WHERE session_id = ? AND harness = ? AND agent = ?"
        insert = "INSERT INTO session (session_id, harness, agent) VALUES (?, ?, ?) RETURNING id"
        return int(self.value(sql, *names) or self.value(insert, *names))

    def stream(self, session: int, format: str, name: str) -> tuple[int | None, Facts]:
        """Return a stream's row id, or None if it is new, and its stored facts."""
        sql = "SELECT id, facts FROM stream WHERE session = ? AND format = ? AND name = ?"
        row, facts = self.db.execute(sql, (session, format, name)).get or (None, "{}")
        return row, msgspec.json.decode(facts, type=Facts)

    def put_stream(
        self,
        session: int,
        format: str,
        name: str,
        precedence: int,
        facts: Facts,
        kind: StreamKind = "transcript",
    ) -> int:
        """Add a stream or replace its facts, and return its row id."""
        self.touch(session)
        sql = (
            "INSERT INTO stream (session, format, name, precedence, facts, kind)"
            " VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET facts = excluded.facts, kind = excluded.kind RETURNING id"
        )
        encoded = msgspec.json.encode(facts).decode()
        return int(self.value(sql, session, format, name, precedence, encoded, kind))

    def repos(self) -> list[str]:
        """List the sessions' repositories. Every full sync asks, so this reads only an index."""
        sql = "SELECT DISTINCT json_extract(facts, '$.repo') FROM stream WHERE json_valid(facts)"
        return [repo for (repo,) in self.rows(sql) if repo]

    def stream_facts(self, session: int) -> list[Facts]:
        """Return what the harness knew of each of a session's streams, least trusted first."""
        sql = "SELECT facts FROM stream WHERE session = ? AND facts != '{}' ORDER BY precedence, id"
        rows = self.db.execute(sql, (session,))
        return [msgspec.json.decode(facts, type=Facts) for (facts,) in rows]

    def begin_unit(self, format: str, path: bytes) -> tuple[int, int]:
        """Mark a unit as unread until `end_unit`. Return its row id and its failures so far."""
        sql = (
            "INSERT INTO unit (format, path, stamp) VALUES (?, ?, '')"
            " ON CONFLICT DO UPDATE SET stamp = '' RETURNING id, failures"
        )
        [(unit, failures)] = self.rows(sql, format, path)
        return unit, failures

    def end_unit(
        self, unit: int, stamp: str, problems: list[Problem], retry_at: float | None
    ) -> None:
        self.db.execute(
            "UPDATE unit SET stamp = ?1, problems = ?2, retry_at = ?3,"
            " failures = iif(?2 IS NULL, 0, failures + 1) WHERE id = ?4",
            (stamp, msgspec.json.encode(problems).decode() if problems else None, retry_at, unit),
        )

    def drop_unit(self, format: str, path: bytes) -> None:
        """Note that a unit is gone from the disk. Its sessions stay archived."""
        sql = "DELETE FROM unit WHERE format = ? AND path = ? RETURNING id"
        if unit := self.value(sql, format, path):
            self.keep_sightings(unit, set())

    def row_streams(self, unit: int, format: str) -> dict[tuple[Any, ...], tuple[int, str, str]]:
        """Map the names of each row stream in a unit to its session, facts and latest cursor."""
        return {row[:4]: row[4:] for row in self.rows(_ROW_STREAMS, unit, format)}

    def prompt_streams(self, format: str) -> dict[tuple[Any, ...], tuple[int, str, str]]:
        """Likewise for a prompt history, which is no sighting: it outlasts its sessions."""
        return {row[:4]: row[4:] for row in self.rows(_PROMPT_STREAMS, format)}

    def add_sighting(self, session: int, unit: int) -> None:
        self.db.execute("INSERT OR IGNORE INTO sighting VALUES (?, ?)", (session, unit))
        if self.db.changes():
            self.touch(session)

    def sighted_in(self, unit: int) -> set[int]:
        return {row for (row,) in self.rows("SELECT session FROM sighting WHERE unit = ?", unit)}

    def keep_sightings(self, unit: int, sessions: set[int]) -> None:
        """Note that the unit now holds no sessions but these."""
        for session in self.sighted_in(unit) - sessions:
            self.db.execute("DELETE FROM sighting WHERE session = ? AND unit = ?", (session, unit))
            self.touch(session)

    def is_deleted(self, session: int) -> bool:
        """Whether its harness had it here, and no longer does. An import says nothing of that."""
        sql = """
            SELECT 1 FROM stream t LEFT JOIN generation g ON g.stream = t.id
            JOIN session s ON s.id = t.session WHERE s.id = ? AND t.precedence != ?
            AND t.kind IN ('transcript', 'prompts') AND coalesce(g.machine, s.machine) = '' LIMIT 1
        """
        return not self.is_sighted(session) and bool(self.value(sql, session, IMPORTED))

    def is_sighted(self, session: int) -> bool:
        return bool(self.value("SELECT 1 FROM sighting WHERE session = ? LIMIT 1", session))

    def has_husks(self, session: int) -> bool:
        """Whether any record of the session's transcripts has been forgotten."""
        sql = """
            SELECT 1 FROM stream t CROSS JOIN generation g ON g.stream = t.id
            CROSS JOIN piece p ON p.generation = g.id CROSS JOIN block b ON b.id = p.block
            WHERE t.session = ? AND t.kind = 'transcript' AND b.scrubbed LIMIT 1
        """
        is_touched = self.value("SELECT 1 FROM forgotten LIMIT 1")
        return bool(is_touched and self.value(sql, session))

    def generations(self, session: int) -> list[Generation]:
        """List the generations of all of a session's streams, oldest first."""
        rows = self.rows(f"{_GENERATIONS} WHERE s.session = ? ORDER BY g.id", session)
        return [Generation(*row) for row in rows]

    def generations_of(self, stream: int) -> list[Generation]:
        rows = self.rows(f"{_GENERATIONS} WHERE s.id = ? ORDER BY g.id", stream)
        return [Generation(*row) for row in rows]

    def add_generation(self, stream: int, like: int | None = None, blocks: int = 0) -> int:
        """Start a generation with the first `blocks` blocks of another."""
        self.db.execute("INSERT INTO generation (stream, location) VALUES (?, x'')", (stream,))
        new = self.db.last_insert_rowid()
        self.db.execute(
            "INSERT INTO piece SELECT :new, number, block FROM piece"
            " WHERE generation = :like AND number < :blocks;"
            "UPDATE generation SET size = (SELECT coalesce(sum(b.size), 0) FROM piece p"
            " JOIN block b ON b.id = p.block WHERE p.generation = :new) WHERE id = :new",
            {"new": new, "like": like, "blocks": blocks},
        )
        return new

    def set_cursor(
        self, generation: int, location: bytes, origin: bytes | None, cursor: str
    ) -> None:
        self.db.execute(
            "UPDATE generation SET location = ?, origin = ?, cursor = ?, machine = '' WHERE id = ?",
            (location, origin, cursor, generation),
        )

    def size(self, generation: int) -> int:
        return int(self.value("SELECT size FROM generation WHERE id = ?", generation))

    def blocks(self, generation: int, start: int = 0) -> Iterator[Block]:
        """Yield a generation's blocks. No statement stays open, so the caller may write."""
        sql = f"{_BLOCKS} AND p.number >= ? ORDER BY p.number LIMIT {_PAGE}"
        while rows := self.rows(sql, generation, start):
            page = [Block(*row) for row in rows]
            yield from page
            start = page[-1].number + 1

    def last_blocks(self, generation: int, count: int) -> list[Block]:
        """List the last `count` blocks of a generation, from the end backwards."""
        sql = f"{_BLOCKS} ORDER BY p.number DESC LIMIT ?"
        return [Block(*row) for row in self.db.execute(sql, (generation, count))]

    def unfollowed(self, generation: Generation) -> list[Block]:
        """List the last blocks of a generation, as far back as its `followed` bytes."""
        found, left = [], generation.size - generation.followed
        with closing(self.db.cursor()) as cursor:
            for row in cursor.execute(f"{_BLOCKS} ORDER BY p.number DESC", (generation.id,)):
                if left <= 0:
                    break
                found.append(Block(*row))
                left -= found[-1].size
        return found

    def follow(self, generation: int, start: int, end: int) -> None:
        """Note that these bytes need no further look for side files, if none before them does."""
        sql = "UPDATE generation SET followed = ? WHERE id = ? AND followed = ?"
        self.db.execute(sql, (end, generation, start))

    def read(self, block: int) -> bytes:
        return self.codec.unpack(self.frame(block))

    def frame(self, block: int) -> bytes:
        frame = self.value("SELECT data FROM block WHERE id = ?", block)
        if not isinstance(frame, bytes):
            raise Damaged(f"block {block} is missing")
        return frame

    def salvage(self, block: Block) -> bytes:
        """Read a block, or return no bytes if it is known to be damaged."""
        return b"" if block.is_damaged else self.read(block.id)

    def add_block(self, generation: int, number: int, kind: Kind, data: bytes) -> None:
        self.db.execute(
            "INSERT INTO block (kind, size, digest, data) VALUES (?, ?, ?, ?);"
            "INSERT INTO piece VALUES (?, ?, last_insert_rowid());"
            "UPDATE generation SET size = size + ? WHERE id = ?",
            (*self._columns(kind, data), generation, number, len(data), generation),
        )

    def extend_block(self, generation: int, block: Block, kind: Kind, data: bytes) -> None:
        """Rewrite an open block. `data` starts with what the block held before."""
        self.db.execute(
            "UPDATE block SET kind = ?, size = ?, digest = ?, data = ? WHERE id = ?;"
            "UPDATE generation SET size = size + ? WHERE id = ?",
            (*self._columns(kind, data), block.id, len(data) - block.size, generation),
        )

    def scrub_block(self, block: int, data: bytes) -> None:
        """Replace a block's data. Its size and digest stay, so its source is still recognised."""
        self.db.execute(
            "UPDATE block SET scrubbed = 1, damaged = 0, data = ?,"
            " kind = iif(kind = 'open', 'sealed', kind) WHERE id = ?",
            (self.codec.pack(data), block),
        )
        self.note_residue()

    def note_residue(self) -> None:
        """Have the write-ahead logs emptied, as soon as no reader is using them."""
        self.db.execute("INSERT OR IGNORE INTO meta VALUES ('erasure', 'logs')")

    def mark_damaged(self, block: int) -> None:
        """Flag a block, and have its source read again so that a sync can mend it."""
        self.db.execute(
            "UPDATE block SET damaged = 1, kind = iif(kind = 'open', 'sealed', kind) WHERE id = ?",
            (block,),
        )
        for (generation,) in self.rows("SELECT generation FROM piece WHERE block = ?", block):
            self.read_again(generation)

    def read_again(self, generation: int) -> None:
        """Have the next sync compare a generation with its source from the start."""
        self.db.execute(
            "UPDATE generation SET cursor = NULL WHERE id = ?; UPDATE unit SET stamp = ''",
            (generation,),
        )

    def mend_block(self, block: int, data: bytes) -> None:
        sql = "UPDATE block SET damaged = 0, scrubbed = 0, data = ? WHERE id = ?"
        self.db.execute(sql, (self.codec.pack(data), block))

    def unfinished(self, generation: int) -> bytes:
        frame = self.value("SELECT unfinished FROM generation WHERE id = ?", generation)
        return self.codec.unpack(frame) if frame else b""

    def set_unfinished(self, generation: int, line: bytes) -> None:
        frame = self.codec.pack(line) if line else None
        self.db.execute("UPDATE generation SET unfinished = ? WHERE id = ?", (frame, generation))

    def contents(self, generation: int) -> Iterator[bytes]:
        yield from (self.read(block.id) for block in self.blocks(generation))
        yield self.unfinished(generation)

    def _columns(self, kind: Kind, data: bytes) -> tuple[str, int, bytes, bytes]:
        return kind, len(data), digest(data), self.codec.pack(data)
