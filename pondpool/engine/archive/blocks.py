"""Blocks: how a stream's bytes are cut up, compressed and recognised."""

from contextlib import suppress
from hashlib import sha256
from typing import Literal

import zstandard
from msgspec import Struct
from msgspec.structs import replace

from pondpool.engine.archive.database import Damaged

BLOCK_BYTES = 32 * 1024
"""Each search hit unpacks one block. Twice the size would save only 5% of the archive."""
LINE_LIMIT = 32 * 1024 * 1024
"""A longer line is archived, but not parsed."""
_LEVEL = 2
"""Level 3 would save 4% of the archive, and take 40% longer."""

Kind = Literal["open", "sealed", "fragment"]


class Block(Struct, frozen=True):
    """A block's place in a generation, and the size and digest of the source bytes in it."""

    id: int
    number: int
    kind: Kind
    size: int
    digest: bytes
    is_scrubbed: bool
    is_damaged: bool

    def closed(self) -> "Block":
        return replace(self, kind="sealed") if self.kind == "open" else self

    def came_from(self, data: bytes) -> bool:
        return len(data) == self.size and digest(data) == self.digest


class Codec:
    """Compresses blocks. It keeps zstd's contexts, which are slow to make, for one thread."""

    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=_LEVEL, write_checksum=True)
        self._decompressor = zstandard.ZstdDecompressor()

    def pack(self, data: bytes) -> bytes:
        return self._compressor.compress(data)

    def unpack(self, frame: bytes) -> bytes:
        return _unpack(self._decompressor, frame)

    def unpack_difference(self, block: bytes, length: int, frame: bytes) -> bytes:
        """Unpack a frame whose dictionary was the first `length` bytes of a packed block."""
        if _claimed_size(block) == length and _claimed_size(frame) > 0:
            with suppress(zstandard.ZstdError, ValueError):  # the slower way below names the fault
                return self._decompressor.decompress_content_dict_chain([block, frame])
        known = dictionary(self.unpack(block)[:length])
        return _unpack(zstandard.ZstdDecompressor(known), frame)


def dictionary(raw: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(raw, zstandard.DICT_TYPE_RAWCONTENT)


def _unpack(decompressor: zstandard.ZstdDecompressor, frame: bytes) -> bytes:
    _claimed_size(frame)
    try:
        return decompressor.decompress(frame)
    except zstandard.ZstdError as error:
        raise Damaged(f"a block does not decompress: {error}") from None


def _claimed_size(frame: bytes) -> int:
    """Read a frame's size. A damaged header may claim any, and zstd would allocate it."""
    try:
        size = zstandard.frame_content_size(frame)
    except zstandard.ZstdError as error:
        raise Damaged(f"a block does not decompress: {error}") from None
    if size > 16 * LINE_LIMIT:
        raise Damaged("a block claims an impossible size")
    return size


def digest(data: bytes) -> bytes:
    return sha256(data).digest()[:16]
