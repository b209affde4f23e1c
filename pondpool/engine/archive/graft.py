"""Copy a generation from another archive, block for block, unless this one holds its bytes."""

import io
from collections.abc import Iterator
from itertools import zip_longest

from pondpool.engine.archive.blocks import Block
from pondpool.engine.archive.database import Damaged
from pondpool.engine.archive.forgotten import HUSK
from pondpool.engine.archive.store import Archive, Generation


class Graft:
    """One generation of `theirs`, on its way into a stream of `ours`."""

    def __init__(self, ours: Archive, theirs: Archive, generation: Generation) -> None:
        self._ours = ours
        self._theirs = theirs
        self._generation = generation
        self._blocks = list(theirs.blocks(generation.id))
        self.damaged = 0
        """How many of its blocks were copied though they cannot be read."""

    def is_within(self, own: Generation) -> bool:
        """Whether `own` starts with all these lines. A husk stands for any line."""
        shared = self._shared(own)
        rest = [block.digest for block in self._blocks[shared:]]
        if not rest or rest == [block.digest for block in self._ours.blocks(own.id, shared)]:
            return True
        try:
            theirs = _lines(self._theirs, self._generation, shared)
            for line, known in zip_longest(theirs, _lines(self._ours, own, shared)):
                if line is None:
                    break
                if not (known and (known.startswith((line, HUSK)) or line.startswith(HUSK))):
                    return False
        except Damaged:
            return False
        return True

    def extend(self, own: Generation) -> int | None:
        """Add what `own` lacks, and return the count of those bytes. None if the two differ."""
        shared = self._shared(own)
        match list(self._ours.blocks(own.id, shared)), self._blocks[shared:]:
            case [], rest:
                return self._copy(own.id, rest)
            case [last], [grown, *rest] if last.kind == "open" and not grown.is_scrubbed:
                data = self._sound_data(grown)
                if data and last.came_from(data[: last.size]):
                    self._ours.extend_block(own.id, last, grown.kind, data)
                    return len(data) + self._copy(own.id, rest)
        return None

    def add(self, stream: int, like: Generation | None, machine: str) -> tuple[int, int]:
        """Start a generation. Return its row id, and the count of bytes stored."""
        shared = self._shared(like) if like else 0
        new = self._ours.add_generation(stream, like.id if like else None, shared)
        self._ours.db.execute(
            "UPDATE generation SET location = ?, origin = ?, machine = ? WHERE id = ?",
            (self._generation.location, self._generation.origin, machine, new),
        )
        return new, self._copy(new, self._blocks[shared:])

    def _shared(self, own: Generation) -> int:
        """Count the equal leading blocks. An open one may yet change, so it is never shared."""
        count = 0
        for ours, theirs in zip(self._ours.blocks(own.id), self._blocks, strict=False):
            if ours.kind == "open" or ours.digest != theirs.digest:
                break
            count += 1
        return count

    def _copy(self, generation: int, blocks: list[Block]) -> int:
        for block in blocks:
            is_damaged = self._sound_data(block) is None
            self.damaged += is_damaged
            block = block.closed() if is_damaged else block
            frame = b"" if is_damaged else self._theirs.frame(block.id)
            self._ours.db.execute(
                "INSERT INTO block (kind, size, digest, scrubbed, damaged, data)"
                " VALUES (?, ?, ?, ?, ?, ?); INSERT INTO piece VALUES (?, ?, last_insert_rowid());"
                "UPDATE generation SET size = size + ? WHERE id = ?",
                (
                    *(block.kind, block.size, block.digest, block.is_scrubbed, is_damaged, frame),
                    *(generation, block.number, block.size, generation),
                ),
            )
        return sum(block.size for block in blocks)

    def _sound_data(self, block: Block) -> bytes | None:
        try:
            data = self._theirs.read(block.id)
        except Damaged:
            return None
        return data if block.is_scrubbed or block.came_from(data) else None


def _lines(archive: Archive, generation: Generation, start: int) -> Iterator[bytes]:
    for block in archive.blocks(generation.id, start):
        yield from filter(bytes.strip, io.BytesIO(archive.read(block.id)))
