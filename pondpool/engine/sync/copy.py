"""Copy one stream into the archive: add to the generation that it continues, or start another."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from pondpool.engine.archive import forgotten
from pondpool.engine.archive.appender import Appender
from pondpool.engine.archive.store import Archive, Generation
from pondpool.engine.sync.chunks import (
    CHUNK_BYTES,
    ByteReader,
    blamed_on_source,
    from_file,
    from_rows,
    is_compressed,
)
from pondpool.harnesses.base import BadContent, FileStream, RowStream

COMPARED_WHOLE_BYTES = 1024 * 1024
"""Up to this size, a file that grows is checked for edits throughout."""


def file_cursor(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


class StreamCopier:
    """Copies one stream. Its methods yield the count of bytes stored, wherever a batch may end."""

    def __init__(
        self,
        archive: Archive,
        session: int,
        stream: int,
        *,
        cue: bytes | None = None,
        is_side_file: bool = False,
    ) -> None:
        self._archive = archive
        self._session = session
        self._stream = stream
        self._cue = cue
        self._is_side_file = is_side_file
        self._generations = archive.generations_of(stream)

    def copy_rows(self, stream: RowStream) -> Iterator[int]:
        """Copy a database's rows in one batch, since they have a cursor only at their end."""
        location = os.fsencode(stream.location)
        own = self._latest_at(location)
        with blamed_on_source():
            rows = stream.read(own.cursor if own else None)
        chunks = from_rows(rows.records)
        with self._archive.db:  # a savepoint: all or nothing
            if own and own.cursor is not None and not rows.restarted:
                target: int | None = own.id
            elif first := chunks.read(1):
                chunks.unread(first)
                old = own or next(reversed(self._generations), None)
                target = self._place(chunks, old, is_own=own is not None)
            else:
                target = None
            if target is None:
                return
            stored = sum(self._append(target, chunks))
            self._archive.set_cursor(target, location, None, rows.cursor)
        yield stored

    def copy_file(self, stream: FileStream, root: Path) -> Iterator[int]:
        location = os.fsencode(stream.path)
        own = self._latest_at(location)
        with blamed_on_source():
            try:
                now = stream.path.stat()
                cursor = file_cursor(now)
                if (self._generations and not now.st_size) or (own and own.cursor == cursor):
                    return
                file = stream.path.open("rb", buffering=0)
            except FileNotFoundError:  # moved since it was listed: it will be found again
                return
        with file:
            if own and self._has_only_grown(own, file, now):
                target, chunks = own.id, self._read(file, own.size)
            elif found := self._match_file(file, own):
                target, chunks = found
            else:
                return
            is_below = stream.path.is_relative_to(root) and stream.path != root
            origin = os.fsencode(stream.path.relative_to(root) if is_below else stream.path.name)
            self._archive.set_cursor(target, location, origin, f"{now.st_ino} 0 0")
            yield from self._append(target, chunks)
            if b"}\r{" in self._archive.unfinished(target):
                raise BadContent("its lines end in CR alone; convert them to LF to have it read")
            self._archive.set_cursor(target, location, origin, cursor)

    def _read(self, file: IO[bytes], start: int = 0) -> ByteReader:
        return from_file(file, start, as_it_is=self._is_side_file)

    def _latest_at(self, location: bytes) -> Generation | None:
        here = (g for g in reversed(self._generations) if not g.machine)
        return next((g for g in here if g.location == location), None)

    def _has_only_grown(self, own: Generation, file: IO[bytes], now: os.stat_result) -> bool:
        """Compare the first block and the last two, so that an append costs no full read."""
        if not own.cursor or own.size <= COMPARED_WHOLE_BYTES or is_compressed(Path(file.name)):
            return False
        inode, size, _ = map(int, own.cursor.split())
        if inode != now.st_ino or now.st_size <= size or now.st_size < own.size:
            return False
        end = own.size
        spots = []
        for block in self._archive.last_blocks(own.id, 2):
            end -= block.size
            spots.append((block, end))
        if end:
            spots.append((next(self._archive.blocks(own.id)), 0))
        with blamed_on_source():
            return all(b.came_from(os.pread(file.fileno(), b.size, at)) for b, at in spots)

    def _match_file(self, file: IO[bytes], own: Generation | None) -> tuple[int, ByteReader] | None:
        """Find a file's generation. A moved or compressed file continues its former one."""
        latest = {generation.where: generation for generation in self._generations}
        others = [own] if own else list(latest.values())
        last = others.pop() if others else None
        for other in others:
            chunks = self._read(file)
            if self._agreement(chunks, other)[1]:
                return other.id, chunks
        chunks = self._read(file)
        target = self._place(chunks, last, is_own=own is not None)
        return None if target is None else (target, chunks)

    def _place(self, chunks: ByteReader, old: Generation | None, *, is_own: bool) -> int | None:
        """Find or start the generation for the rest of `chunks`. None means a stale copy."""
        if old is None:
            return self._archive.add_generation(self._stream)
        shared, is_whole = self._agreement(chunks, old)
        if is_whole:
            return old.id
        if not is_own and self._ends_within(chunks, old, shared):
            return None
        self._archive.touch(self._session)
        return self._archive.add_generation(self._stream, old.id, shared)

    def _agreement(self, chunks: ByteReader, generation: Generation) -> tuple[int, bool]:
        """Read past the blocks that match. Return their count, and whether that is all."""
        count = 0
        for block in self._archive.blocks(generation.id):
            data = chunks.read(block.size)
            if not block.came_from(data):
                chunks.unread(data)
                return count, False
            if block.is_damaged:
                self._archive.mend_block(block.id, data)
                self._archive.redo(self._session)
            count += 1
        return count, True

    def _ends_within(self, chunks: ByteReader, generation: Generation, number: int) -> bool:
        block = next(self._archive.blocks(generation.id, number))
        rest = chunks.read(block.size)
        chunks.unread(rest)
        if len(rest) == block.size or block.is_damaged:
            return False
        return self._archive.read(block.id).startswith(rest)

    def _append(self, generation: int, chunks: ByteReader) -> Iterator[int]:
        data = chunks.read(CHUNK_BYTES)
        if not data:
            self._archive.set_unfinished(generation, b"")
            return
        appender = Appender(self._archive, generation, self._cue)
        while data:
            appender.write(data)
            self._archive.touch(self._session)
            stored = len(data)
            try:
                data = chunks.read(CHUNK_BYTES)
            except Exception:
                self._close(appender, generation)
                raise
            if not data:
                self._close(appender, generation)
            yield stored

    def _close(self, appender: Appender, generation: int) -> None:
        appender.close(has_lines=not self._is_side_file)
        line = self._archive.unfinished(generation)
        if line and forgotten.record_digest(line) in forgotten.load(self._archive, self._session):
            self._archive.set_unfinished(generation, b"")
