"""OpenClaw's SQLite layout: a database for each agent."""

import io
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import zstandard

from pondpool.harnesses.base import Rows, RowStream, SourceError
from pondpool.harnesses.databases import Database, unreadable_record
from pondpool.harnesses.discovery import decompressed
from pondpool.harnesses.openclaw.keys import Listing, entry_of
from pondpool.harnesses.values import Json, as_text, count, embedded, mapping, name

MAX_UNPACKED_RECORD = 32 << 20

_EVENTS = "transcript_events"
_ARCHIVES = "session_transcript_archives"
_COLD = "session_transcript_cold_archives"
_PARENT = ("spawned_by", "parent_session_key")


def list_sessions(database: Database, listing: Listing) -> None:
    nodes = "session_nodes" if database.columns("session_nodes") else "session_entries"
    columns = ("session_key", "current_session_id", "entry_json", "label", *_PARENT)
    for node in database.select(
        nodes, (*columns, "fork_source_session_id", "fork_source_entry_id")
    ):
        if key := name(node.get("session_key")):
            listing.add_entry(key, entry_of(_entry(node)))
    for table in (_ARCHIVES, _windows(database)):
        for row in database.select(table, ("session_id", "session_key", *_PARENT)):
            session_id, key = name(row.get("session_id")), name(row.get("session_key"))
            if session_id and key:
                listing.add_session(session_id, key, _parent(row))


def _windows(database: Database) -> str:
    return "session_windows" if database.columns("session_windows") else "sessions"


def _parent(row: Json) -> str | None:
    return name(row.get("spawned_by")) or name(row.get("parent_session_key"))


def _entry(node: Json) -> Json:
    fork = {
        "sessionId": node.get("fork_source_session_id"),
        "entryId": node.get("fork_source_entry_id"),
    }
    columns = {
        "sessionId": node.get("current_session_id"),
        "spawnedBy": _parent(node),
        "label": node.get("label"),
        "forkSource": fork if fork["sessionId"] else None,
    }
    return embedded(node.get("entry_json")) | {
        key: value for key, value in columns.items() if value
    }


def has_transcripts(database: Database) -> bool:
    return bool(database.columns(_EVENTS))


def database_streams(database: Database, listing: Listing) -> Iterator[RowStream]:
    database.require(_EVENTS, "session_id", "seq", "event_json")
    database.require(_windows(database), "session_id", "session_key")
    list_sessions(database, listing)
    transcripts = _Transcripts(database)
    for window in database.select(_windows(database), ("session_id",)):
        if session_id := name(window["session_id"]):
            yield RowStream(
                session_id=session_id,
                name="database",
                facts=listing.facts(session_id),
                precedence=2,
                location=str(database.path),
                read=partial(transcripts.read, session_id),
            )
    for row in database.select(_ARCHIVES, ("session_id", "generation", "reason")):
        if session_id := name(row.get("session_id")):
            yield RowStream(
                session_id=session_id,
                name=f"archive {row.get('generation')}",
                facts=listing.facts(session_id, deleted=row.get("reason") == "deleted"),
                precedence=1,
                location=str(database.path),
                read=partial(_read_archive, database, session_id, row.get("generation")),
            )
    database.require_no_other_conversation((_EVENTS, _ARCHIVES, _COLD))


class _Transcripts:
    """The events of every window, whether they are rows or have gone to cold storage."""

    def __init__(self, database: Database) -> None:
        self._database = database
        marks = database.select("transcript_rewrite_watermarks", ("session_id", "generation"))
        cold = database.select(_COLD, ("session_id", "generation", "archive_name", "last_seq"))
        self._generations = {row.get("session_id"): row.get("generation") for row in cold + marks}
        self._cold = {row.get("session_id"): row for row in cold}
        self._packed = "event_zstd" if "event_zstd" in database.columns(_EVENTS) else "NULL"

    def read(self, session_id: str, cursor: str | None) -> Rows:
        """The cursor is the last `seq` read, and the generation to which it belongs."""
        [(last_row,)] = self._database.query(
            f"SELECT max(seq) FROM {_EVENTS} WHERE session_id = ?", session_id
        )
        cold = self._cold.get(session_id)
        last_cold = count(cold.get("last_seq")) if cold else -1
        last = max(last_cold, -1 if last_row is None else count(last_row))
        generation = str(self._generations.get(session_id, ""))
        seq, _, saved_generation = (cursor or f"-1 {generation}").partition(" ")
        if last < 0:
            return Rows((), f"{seq} {saved_generation}")
        restarted = saved_generation != generation or int(seq) > last
        after = -1 if restarted else int(seq)
        if after == last:
            return Rows((), f"{last} {generation}")
        thawed = self._thaw(session_id, after) if after < last_cold else ()
        records = chain(thawed, self._rows(session_id, max(after, last_cold)))
        return Rows(records, f"{last} {generation}", restarted)

    def _rows(self, session_id: str, after: int) -> Iterator[bytes]:
        for plain, packed in self._database.query(
            f"SELECT CAST(event_json AS BLOB), CAST({self._packed} AS BLOB) FROM {_EVENTS} "
            "WHERE session_id = ? AND seq > ? ORDER BY seq",
            session_id,
            after,
        ):
            yield _one_line(_unpack(packed or b"") if plain is None else plain)

    def _thaw(self, session_id: str, after: int) -> Iterator[bytes]:
        with self._open_cold(session_id) as file:
            for line in _lines(decompressed(file)):
                wrapper = embedded(line)
                row = mapping(wrapper.get("row"))
                if "kind" not in wrapper:
                    yield line
                elif wrapper["kind"] == "event" and count(row.get("seq")) > after:
                    yield _one_line(as_text(row.get("event_json")).encode())

    def _open_cold(self, session_id: str) -> IO[bytes]:
        [(blob,)] = self._database.query(
            f"SELECT CAST(archive_blob AS BLOB) FROM {_COLD} WHERE session_id = ? LIMIT 1",
            session_id,
        )
        if blob:
            return io.BytesIO(blob)
        file = Path(name(self._cold[session_id].get("archive_name")) or "").name
        path = self._database.path.parents[1] / "sessions" / "cold" / file
        if not path.is_file():
            raise SourceError(f"session {session_id} is in cold storage, but {path} is missing")
        return path.open("rb")


def _read_archive(
    database: Database, session_id: str, generation: object, cursor: str | None
) -> Rows:
    if cursor:
        return Rows((), cursor)
    [(encoding, blob)] = database.query(
        f"SELECT encoding, CAST(archive_blob AS BLOB) FROM {_ARCHIVES} "
        "WHERE session_id = ? AND generation IS ? LIMIT 1",
        session_id,
        generation,
    )
    file = io.BytesIO(blob or b"")
    return Rows(_lines(decompressed(file) if encoding == "zstd" else file), "whole")


def _one_line(record: bytes) -> bytes:
    return record.replace(b"\n", b" ")


def _unpack(packed: bytes) -> bytes:
    try:
        with zstandard.ZstdDecompressor().stream_reader(packed) as reader:
            record = b"".join(_chunks(reader))
    except zstandard.ZstdError as error:
        return unreadable_record(f"the row cannot be decompressed: {error}", packed)
    if len(record) > MAX_UNPACKED_RECORD:
        return unreadable_record(f"the row unpacks to over {MAX_UNPACKED_RECORD >> 20} MiB", packed)
    return record or unreadable_record("the row is empty or cut short", packed)


def _chunks(reader: IO[bytes]) -> Iterator[bytes]:
    size = 0
    while size <= MAX_UNPACKED_RECORD and (chunk := reader.read(1 << 16)):
        size += len(chunk)
        yield chunk


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    try:
        while line := file.readline(MAX_UNPACKED_RECORD + 1):
            if len(line) <= MAX_UNPACKED_RECORD:
                yield line.removesuffix(b"\n")
                continue
            while line and not line.endswith(b"\n"):
                line = file.readline(1 << 20)
            yield unreadable_record(f"the line is over {MAX_UNPACKED_RECORD >> 20} MiB", b"")
    except zstandard.ZstdError as error:
        raise SourceError(f"an archived transcript cannot be decompressed: {error}") from error
