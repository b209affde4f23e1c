"""Archive a JSON file that is written anew at each turn, at the cost of what changed in it.

The file is cut into the items of its one long list, and the frame around them. Each piece goes
into a record of `snapshots` with its own spelling, so the file can be put together again.
"""

import json
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from pondpool.harnesses import snapshots
from pondpool.harnesses.base import BadContent, RowStream, SourceError
from pondpool.harnesses.databases import unreadable_record
from pondpool.harnesses.discovery import stamp
from pondpool.harnesses.events import Facts
from pondpool.harnesses.values import SKIMMER, Json, digest, embedded, name

MAX_BYTES = 256 << 20

_SETTLED_SECONDS = 60
_BOM = b"\xef\xbb\xbf"
_ITEM = b',"item":'
_SPACE = re.compile(r"[ \t\r\n]*")


class Document:
    """A JSON file: a list, or an object with a list under `key`."""

    def __init__(self, path: Path, key: str | None, id_field: str = "id") -> None:
        self._path, self._id_field, self._stamp = path, id_field, stamp(path)
        data = read_whole(path)
        self._has_bom = data.startswith(_BOM)
        # A character for each byte, so that nothing is altered.
        text = data.removeprefix(_BOM).decode("latin-1")
        self._fault: bytes | None = None
        try:
            self._at, end, items = _cut(text, key)
        except (ValueError, IndexError, RecursionError):
            if time.time() - path.stat().st_mtime < _SETTLED_SECONDS:
                raise SourceError(
                    "it is not whole JSON yet; the next sync reads it again"
                ) from None
            wanted = f'an object with a list "{key}"' if key else "a list"
            self._fault = unreadable_record(f"the file is not JSON in UTF-8 of {wanted}", data)
            self._at, end, items = 0, len(text), []
        self._frame = (text[: self._at] + text[end:]).encode("latin-1")
        self._items = [piece.encode("latin-1") for piece in items]

    @property
    def frame(self) -> Json:
        """The object, with its list empty."""
        return embedded(self._frame)

    @property
    def first(self) -> Json:
        return embedded(self._items[0]) if self._items else {}

    def stream(self, session_id: str, stream: str, facts: Facts) -> RowStream:
        load: Callable[[], Iterable[snapshots.Keyed]] = self._records
        return snapshots.snapshot_stream(session_id, stream, facts, self._path, self._stamp, load)

    def _records(self) -> Iterable[snapshots.Keyed]:
        if self._fault:
            yield snapshots.UNREADABLE, self._fault
            return
        fields = {"type": "head", "id": snapshots.HEAD, "at": self._at, "bom": self._has_bom}
        yield snapshots.HEAD, _record(fields, self._frame)
        ids = (self._key(number, embedded(piece)) for number, piece in enumerate(self._items))
        for number, key in enumerate(snapshots.distinct(ids)):
            yield key, _record({"type": "item", "id": key, "at": number}, self._items[number])

    def _key(self, number: int, item: Json) -> str:
        return name(item.get(self._id_field)) or digest(item.get("role"), item.get("ts") or number)


def read_whole(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise BadContent(f"it is larger than {MAX_BYTES >> 20} MiB, and is NOT being archived")
    return path.read_bytes()


def rebuild(log: Iterable[bytes]) -> bytes | None:
    """Put the file together as it last was. None if the log is not of a document."""
    records = snapshots.replay(log)
    fields, frame = _piece(records.pop(snapshots.HEAD, b""))
    if "at" not in fields:
        return None
    items = sorted(map(_piece, records.values()), key=lambda piece: piece[0]["at"])
    start, end = frame[: fields["at"]], frame[fields["at"] :]
    return (_BOM if fields["bom"] else b"") + start + b",".join(piece for _, piece in items) + end


def _record(fields: Json, piece: bytes) -> bytes:
    # A record is one line. In JSON a line end is only ever white space, as is what stands for it.
    one_line = piece.replace(b"\r", b"\r\t").replace(b"\n", b"\r ")
    return json.dumps(fields, separators=(",", ":")).encode()[:-1] + _ITEM + one_line + b"}"


def _piece(record: bytes) -> tuple[Json, bytes]:
    fields, _, one_line = record.partition(_ITEM)
    return embedded(fields + b"}"), one_line[:-1].replace(b"\r ", b"\n").replace(b"\r\t", b"\r")


def _cut(text: str, key: str | None) -> tuple[int, int, list[str]]:
    """Find where the list's items start and end, and each with the white space around it."""
    at = _skip(text, 0)
    if key is not None:
        at = _value_of(text, at, key)
    if text[at] != "[":
        raise ValueError
    start = end = at + 1
    items: list[str] = []
    while items or text[_skip(text, end)] != "]":
        close = SKIMMER.raw_decode(text, _skip(text, end))[1]
        after = _skip(text, close)
        if text[after] == "]":
            items.append(text[end:close])  # so that it stays the same when another follows
            end = close
            break
        items.append(text[end:after])
        if text[after] != ",":
            raise ValueError
        end = after + 1
    SKIMMER.decode(text[:start] + text[end:])  # the frame too must be whole
    return start, end, items


def _value_of(text: str, at: int, key: str) -> int:
    while True:
        found, at = SKIMMER.raw_decode(text, _skip(text, at + 1))
        at = _skip(text, _skip(text, at) + 1)
        if found == key:
            return at
        at = _skip(text, SKIMMER.raw_decode(text, at)[1])


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
