"""Make a sound archive of all that can be read in a damaged one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw
import msgspec
from msgspec import Struct, field

from pondpool.engine.archive import forgotten
from pondpool.engine.archive.database import Damaged, Database
from pondpool.engine.archive.pages import Pages, Value
from pondpool.engine.archive.store import LAYOUT, Archive
from pondpool.harnesses.events import Facts

_UNKNOWN_SIZE = -1
_LETTERS = {type(None): "-", int: "i", float: "f", str: "t", bytes: "b"}
_SHAPES = {
    "session": re.compile("itttiit?"),
    "stream": re.compile("iittit(t[t-])?"),
    "generation": re.compile("iib[b-][t-]i[b-](ti)?"),
    "block": re.compile("itibiib"),
    "unit": re.compile("itbti[fi-][t-]"),
    "forgotten": re.compile("ib"),
    "piece": re.compile("iii"),
    "pattern": re.compile("t[b-]"),
}
"""A page does not name its table, but no two tables have the same column types. A row that was
written in format 1 lacks the later columns."""

_SECOND_COPIES = {
    "session (id, session_id, harness, agent)": (
        "id, session_id, harness, agent FROM session INDEXED BY sqlite_autoindex_session_1"
    ),
    "stream (id, session, format, name, precedence, facts)": (
        "id, session, format, name, 0, '{}' FROM stream INDEXED BY sqlite_autoindex_stream_1"
    ),
    "generation (id, stream, location, size)": (
        f"id, stream, x'', {_UNKNOWN_SIZE} FROM generation INDEXED BY generation_by_stream"
    ),
    "sighting": "session, unit FROM sighting NOT INDEXED",
    "sighting (session, unit)": "session, unit FROM sighting INDEXED BY sighting_by_unit",
}
"""Queries that recover, from the indexes, rows whose own pages are lost."""

_DROP_ORPHANS = """
    DELETE FROM stream WHERE session NOT IN (SELECT id FROM session);
    DELETE FROM generation WHERE stream NOT IN (SELECT id FROM stream);
    DELETE FROM piece WHERE generation NOT IN (SELECT id FROM generation);
    DELETE FROM block WHERE id NOT IN (SELECT block FROM piece);
    DELETE FROM sighting
    WHERE session NOT IN (SELECT id FROM session) OR unit NOT IN (SELECT id FROM unit);
    DELETE FROM forgotten WHERE session AND session NOT IN (SELECT id FROM session)
"""
_READ_ALL_AGAIN = """
    UPDATE generation SET cursor = NULL, followed = 0;
    UPDATE unit SET stamp = '', failures = 0, retry_at = NULL, problems = NULL;
    UPDATE session SET revision = 1;
    REPLACE INTO meta VALUES ('revision', 1)
"""
_SCRUBBED = """
    SELECT DISTINCT t.session FROM block b JOIN piece p ON p.block = b.id
    JOIN generation g ON g.id = p.generation JOIN stream t ON t.id = g.stream WHERE b.scrubbed
"""


class Gap(Struct, frozen=True):
    """A generation that lacks blocks."""

    session: int
    generation: int
    size: int
    """The least number of bytes that the generation had."""


class Losses(Struct):
    """What a salvage could not recover."""

    gaps: list[Gap] = field(default_factory=list)
    emptied: list[int] = field(default_factory=list)
    """The sessions of which no generation is left."""
    nameless_blocks: int = 0
    """The number of blocks that are readable, but belong to no known session."""
    lacks_digests: bool = False
    """Some of what was forgotten may no longer be recognised."""


def copy_readable(damaged: Path, catalog: Path, into: Archive) -> Losses:
    """Fill an empty archive. The catalog, if it can be read, says where blocks belong."""
    with into.db, closing(Pages(damaged)) as pages:
        columns = {
            table: [row[1] for row in into.rows(f"PRAGMA table_info({table})")] for table in _SHAPES
        }
        for row_id, values in pages.rows():
            row = values if row_id is None else [row_id, *values[1:]]
            shape = "".join(_LETTERS[type(value)] for value in row)
            for table in (name for name, pattern in _SHAPES.items() if pattern.fullmatch(shape)):
                _insert(into, f"{table} ({', '.join(columns[table][: len(row)])})", row)
        for table, query in _SECOND_COPIES.items():
            for row in _readable(damaged, f"SELECT {query}"):
                _insert(into, table, row)
        losses = Losses(gaps=_line_up_blocks(into, _blocks_in_catalog(damaged, catalog)))
        _drop_torn_values(into)
        blocks = into.value("SELECT count(*) FROM block")
        into.db.execute(f"{_DROP_ORPHANS}; {_READ_ALL_AGAIN}")
        losses.nameless_blocks = blocks - into.value("SELECT count(*) FROM block")
        losses.lacks_digests = _lacks_digests(into)
        losses.emptied = [
            session
            for (session,) in into.rows("SELECT DISTINCT session FROM stream WHERE lack IS NULL")
            if not into.generations(session)
        ]
    return losses


def _insert(archive: Archive, table: str, row: list[Value]) -> None:
    with suppress(apsw.ConstraintError):
        places = ", ".join("?" * len(row))
        archive.db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({places})", row)


def _readable(path: Path, sql: str) -> Iterator[Any]:
    """Yield a query's rows up to the first damaged page."""
    with suppress(apsw.Error, UnicodeDecodeError), closing(Database(path, LAYOUT)) as opened:
        yield from opened.db.execute(sql)


def _blocks_in_catalog(damaged: Path, catalog: Path) -> dict[int, set[int]]:
    """Map generations to their blocks, unless the catalog is known to be another archive's."""
    ours = list(_readable(damaged, "SELECT value FROM meta WHERE name = 'identity'"))
    theirs = list(_readable(catalog, "SELECT value FROM meta WHERE name = 'archive'"))
    blocks = defaultdict(set)
    if not ours or ours == theirs:
        for generation, block in _readable(catalog, "SELECT generation, block FROM text"):
            blocks[generation].add(block)
    return blocks


def _line_up_blocks(archive: Archive, hinted: dict[int, set[int]]) -> list[Gap]:
    """Renumber the surviving blocks of each generation. Their ids grow from first to last."""
    sizes = dict(archive.rows("SELECT id, size FROM block"))
    gaps = []
    sql = "SELECT g.id, t.session, g.size FROM generation g JOIN stream t ON t.id = g.stream"
    for generation, session, size in archive.rows(sql):
        pieces = archive.rows("SELECT block FROM piece WHERE generation = ?", generation)
        named = {block for (block,) in pieces}
        if sum(sizes.get(block, 0) for block in named) != size:
            named |= hinted.get(generation, set())
        blocks = sorted(block for block in named if block in sizes)
        left = sum(sizes[block] for block in blocks)
        if size != _UNKNOWN_SIZE and left != size:
            gaps.append(Gap(session, generation, size))
        elif size == _UNKNOWN_SIZE and (not blocks or len(blocks) < len(named)):
            gaps.append(Gap(session, generation, left + 1))
        archive.db.execute(
            "DELETE FROM piece WHERE generation = ?; UPDATE generation SET size = ? WHERE id = ?",
            (generation, left, generation),
        )
        archive.db.executemany(
            "INSERT INTO piece VALUES (?, ?, ?)",
            [(generation, number, block) for number, block in enumerate(blocks)],
        )
    return gaps


def _drop_torn_values(archive: Archive) -> None:
    """Drop damaged facts and unfinished lines, which the sources will give again.

    A damaged block stays, since its digest lets a sync mend it.
    """
    for stream, facts in archive.rows("SELECT id, facts FROM stream"):
        try:
            msgspec.json.decode(facts, type=Facts)
        except msgspec.DecodeError:
            archive.db.execute("UPDATE stream SET facts = '{}' WHERE id = ?", (stream,))
    for (generation,) in archive.rows("SELECT id FROM generation WHERE unfinished IS NOT NULL"):
        try:
            archive.unfinished(generation)
        except Damaged:
            archive.set_unfinished(generation, b"")


def _lacks_digests(archive: Archive) -> bool:
    listed = {session for (session,) in archive.rows("SELECT session FROM forgotten")}
    torn = [each for each in listed if not all(map(any, forgotten.load(archive, each)))]
    for session in torn:
        forgotten.add(archive, session, forgotten.load(archive, session))  # in order again
    scrubbed = {session for (session,) in archive.rows(_SCRUBBED)}
    return bool(torn or (scrubbed - listed and forgotten.EVERY_SESSION not in listed))
