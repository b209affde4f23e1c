"""Read the rows of a damaged SQLite file, page by page.

SQLite finds a row only through the pages above it, and a table only through the first page, so one
lost page can hide everything. This follows https://sqlite.org/fileformat2.html instead. It meets
no deleted row, because `secure_delete` has always been on.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

Value = int | float | str | bytes | None

_MAGIC = b"SQLite format 3\0"
_USUAL_PAGE_BYTES = 4096
_FILE_HEADER_BYTES = 100
_LOG_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 10, 13
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT = 7
_MALFORMED = (ValueError, IndexError, struct.error)


class Pages:
    """A database file, with the commits of its write-ahead log laid over it."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        header = self._file.read(18)
        given = int.from_bytes(header[16:]) if header.startswith(_MAGIC) else 0
        self._size = given if given >= 512 and given.bit_count() == 1 else _USUAL_PAGE_BYTES
        self._count = -(-self._file.seek(0, os.SEEK_END) // self._size)
        self._logged: dict[int, bytes] = {}
        with suppress(FileNotFoundError):
            self._read_log(path.with_name(f"{path.name}-wal"))

    def close(self) -> None:
        self._file.close()

    def rows(self) -> Iterator[tuple[int | None, list[Value]]]:
        """Yield each row's id and values. Rows of indexes and WITHOUT ROWID tables have no id.

        A long value whose pages are lost ends in zeros.
        """
        for number in range(1, self._count + 1):
            page = self._page(number)
            start = _FILE_HEADER_BYTES if number == 1 else 0
            if (kind := page[start]) not in (_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF):
                continue
            cells = int.from_bytes(page[start + 3 : start + 5])
            first = start + (12 if kind == _INDEX_INTERIOR else 8)
            for pointer in range(first, min(first + 2 * cells, self._size), 2):
                with suppress(*_MALFORMED):
                    yield self._cell(page, int.from_bytes(page[pointer : pointer + 2]), kind)

    def _read_log(self, path: Path) -> None:
        with path.open("rb") as log:
            salts = log.read(_LOG_HEADER_BYTES)[16:24]
            uncommitted = {}
            while (frame := log.read(_FRAME_HEADER_BYTES))[8:16] == salts and (
                len(page := log.read(self._size)) == self._size
            ):
                number, count_after_commit = struct.unpack_from(">II", frame)
                uncommitted[number] = page
                if count_after_commit:
                    self._logged |= uncommitted
                    self._count = min(count_after_commit, max(self._count, *uncommitted))
                    uncommitted = {}

    def _page(self, number: int) -> bytes:
        if number in self._logged:
            return self._logged[number]
        self._file.seek((number - 1) * self._size)
        return self._file.read(self._size).ljust(self._size, b"\0")

    def _cell(self, page: bytes, at: int, kind: int) -> tuple[int | None, list[Value]]:
        length, at = _varint(page, at + 4 if kind == _INDEX_INTERIOR else at)
        if length > self._count * self._size:
            raise ValueError("a row is longer than its file")
        row_id, most = None, (self._size - 12) * 64 // 255 - 23
        if kind == _TABLE_LEAF:
            (row_id, at), most = _varint(page, at), self._size - 35
        if length <= most:
            return row_id, _values(page[at : at + length])
        least = (self._size - 12) * 32 // 255 - 23
        local = least + (length - least) % (self._size - 4)
        end = at + (local if local <= most else least)
        payload, following = bytearray(page[at:end]), int.from_bytes(page[end : end + 4])
        while 0 < following <= self._count and len(payload) < length:
            overflow = self._page(following)
            payload += overflow[4:]
            following = int.from_bytes(overflow[:4])
        return row_id, _values(bytes(payload[:length].ljust(length, b"\0")))


def _values(record: bytes) -> list[Value]:
    body, at = _varint(record, 0)
    end_of_header = body
    values: list[Value] = []
    while at < end_of_header:
        serial, at = _varint(record, at)
        size = 8 if serial == _FLOAT else _INTEGER_BYTES.get(serial, max(0, serial - 12) // 2)
        data, body = record[body : body + size], body + size
        if serial in _CONSTANTS:
            values.append(_CONSTANTS[serial])
        elif serial in _INTEGER_BYTES:
            values.append(int.from_bytes(data, signed=True))
        elif serial == _FLOAT:
            values += struct.unpack(">d", data)
        else:
            values.append(data.decode(errors="replace") if serial % 2 else data)
    if body != len(record):
        raise ValueError("a row's values do not fill it")
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return a number and where it ends. No number in an archive needs the ninth byte."""
    value = 0
    for end in range(at + 1, at + 9):
        value = value << 7 | data[end - 1] & 0x7F
        if data[end - 1] < 0x80:
            return value, end
    raise ValueError("a number does not end")
