"""Cut a source's bytes into blocks at the end of a generation."""

import msgspec

from pondpool.engine.archive.blocks import BLOCK_BYTES, LINE_LIMIT, Block, Kind
from pondpool.engine.archive.database import Damaged
from pondpool.engine.archive.store import Archive

_FRAGMENT_BYTES = 1024 * 1024


class Overtaken(Exception):
    """Another process wrote to the generation between two batches."""


class Appender:
    """Appends bytes to one generation.

    The last block is rewritten until it is full, so that small appends compress as well as large
    ones. `cue` is a word that every record holds which tells of a side file. Blocks without it
    count as followed, so that nobody unpacks them again to look for such records.
    """

    def __init__(self, archive: Archive, generation: int, cue: bytes | None = None) -> None:
        self._archive = archive
        self._generation = generation
        self._cue = cue
        self._size = self._start = self._followed = archive.size(generation)
        self._buffer = bytearray()
        self._number = 0
        self._reopened: Block | None = None
        self._in_long_line = False
        for last in archive.last_blocks(generation, 1):
            self._number = last.number + 1
            try:
                self._resume(last)
            except Damaged:  # new records must be archived all the same
                archive.mark_damaged(last.id)

    def write(self, data: bytes) -> None:
        self._check_alone()
        self._buffer += data
        while self._cut():
            pass

    def close(self, *, has_lines: bool = True) -> None:
        """Store what is left. A last line with no line end waits, unless it is whole JSON."""
        self._check_alone()
        buffer = self._buffer
        lines = buffer.rfind(b"\n") + 1 if has_lines else len(buffer)
        if _is_whole(bytes(buffer[lines:])):
            self._store(len(buffer), "sealed")
        elif lines:
            self._store(lines, "open")
        self._archive.set_unfinished(self._generation, bytes(buffer))
        self._archive.follow(self._generation, self._start, self._followed)

    def _resume(self, last: Block) -> None:
        if last.kind == "open":
            self._buffer += self._archive.read(last.id)
            self._reopened = last
        elif last.kind == "fragment":
            self._in_long_line = not self._archive.read(last.id).endswith(b"\n")

    def _cut(self) -> bool:
        """Store one full block, if the buffer holds one."""
        buffer = self._buffer
        if self._in_long_line:
            end = buffer.find(b"\n", 0, _FRAGMENT_BYTES) + 1
            self._in_long_line = not end
            return self._store(end or min(len(buffer), _FRAGMENT_BYTES), "fragment")
        if len(buffer) < BLOCK_BYTES:
            return False
        start = buffer.rfind(b"\n", 0, BLOCK_BYTES - 1) + 1
        end = buffer.find(b"\n", BLOCK_BYTES - 1) + 1
        length = (end or len(buffer)) - start
        if start and length > BLOCK_BYTES:  # alone, so that reading its neighbours stays cheap
            return self._store(start, "sealed")
        if length > LINE_LIMIT:
            self._in_long_line = True
            return True
        return self._store(end, "sealed")

    def _store(self, length: int, kind: Kind) -> bool:
        if not length:
            return False
        with memoryview(self._buffer) as view:
            data = bytes(view[:length])
        del self._buffer[:length]
        is_followed = self._followed == self._size and self._cue and self._cue not in data
        if block := self._reopened:
            self._reopened = None
            self._archive.extend_block(self._generation, block, kind, data)
            self._size += length - block.size
        else:
            self._archive.add_block(self._generation, self._number, kind, data)
            self._number += 1
            self._size += length
        if is_followed:
            self._followed = self._size
        return True

    def _check_alone(self) -> None:
        """Raise `Overtaken` if the generation is no longer as this appender left it."""
        is_rewritten = self._reopened and [self._reopened] != self._archive.last_blocks(
            self._generation, 1
        )
        if is_rewritten or self._archive.size(self._generation) != self._size:
            raise Overtaken


def _is_whole(line: bytes) -> bool:
    text = line.decode("utf-8-sig", errors="replace").strip()
    if not (text.startswith("{") and text.endswith("}")):
        return False
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
