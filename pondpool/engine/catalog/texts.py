"""Messages' redacted parts, stored as their difference from the archive block that gave them."""

from collections.abc import Sequence

import msgspec
import zstandard

from pondpool.contract.rows import Part
from pondpool.engine.archive.blocks import dictionary
from pondpool.engine.archive.database import Damaged, Database
from pondpool.engine.archive.store import Archive

_CACHE_BYTES = 2 * 1024 * 1024

encode_parts = msgspec.msgpack.Encoder().encode
_decode_parts = msgspec.msgpack.Decoder(tuple[Part, ...]).decode
_decode_slots = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode


def pack(slots: Sequence[msgspec.Raw], raw: bytes) -> bytes:
    encoded = encode_parts(slots)
    # Reading the dictionary takes most of the time, and saves little where it is mostly not text.
    known = dictionary(raw) if len(encoded) * 8 > len(raw) else None
    return zstandard.ZstdCompressor(3, known, write_checksum=True).compress(encoded)


class Texts:
    """Loads messages' parts from the `text` table, and caches the latest rows."""

    def __init__(self, catalog: Database, archive: Archive) -> None:
        self._catalog = catalog
        self._archive = archive
        self._cache: dict[int, tuple[list[msgspec.Raw], int]] = {}
        self._cached_bytes = 0

    def parts(self, text: int, slot: int) -> tuple[Part, ...]:
        cached = self._cache.get(text)
        # Slots are only ever added, so a cached block is at worst too short.
        slots = cached[0] if cached and slot < len(cached[0]) else self._remember(text)
        return _decode_parts(slots[slot])

    def slots(self, text: int) -> list[msgspec.Raw]:
        return _decode_slots(self._load(text))

    def _remember(self, text: int) -> list[msgspec.Raw]:
        encoded = self._load(text)
        self._cached_bytes += len(encoded) - self._cache.pop(text, (None, 0))[1]
        while self._cache and self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= self._cache.pop(next(iter(self._cache)))[1]
        slots = _decode_slots(encoded)
        self._cache[text] = slots, len(encoded)
        return slots

    def _load(self, text: int) -> bytes:
        sql = "SELECT block, length, data FROM text WHERE id = ?"
        for block, length, frame in self._catalog.rows(sql, text):
            return self._archive.codec.unpack_difference(self._archive.frame(block), length, frame)
        raise Damaged(f"text {text} is missing")
