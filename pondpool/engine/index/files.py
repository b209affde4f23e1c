"""Tell whether tantivy's files are sound, which its Python package has no call for.

A segment's file ends with JSON that holds a checksum, the length of that JSON, and a magic number.
"""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

_KINDS = ("idx", "pos", "term", "store", "fast", "fieldnorm")
_DAY = 86_400
_CLOCK_TICK = 0.02
"""A file's time may lag the clock by this much."""
_UNREADABLE = (OSError, ValueError, msgspec.MsgspecError)


class _Deletes(msgspec.Struct):
    """A segment's file of deletions, as `meta.json` lists it."""

    opstamp: int


class _Segment(msgspec.Struct):
    """A segment, as `meta.json` lists it."""

    segment_id: str
    deletes: _Deletes | None = None

    def files(self) -> list[str]:
        kinds = (*_KINDS, f"{self.deletes.opstamp}.del") if self.deletes else _KINDS
        return [f"{self.segment_id.replace('-', '')}.{kind}" for kind in kinds]


class _Meta(msgspec.Struct):
    """The part of tantivy's `meta.json` that names its files."""

    segments: list[_Segment]


class _Footer(msgspec.Struct):
    """The JSON at the end of a segment's file."""

    crc: int


def look_whole(folder: Path) -> bool:
    """Whether no file is missing or damaged. tantivy would silently miss what one has lost.

    It is cheap enough for every sync: a file is read only after a write to it, and once a day.
    """
    marker, now = folder / ".checked", time.time()
    try:
        checked = marker.stat().st_mtime if marker.exists() else 0
        since = checked if checked // _DAY == now // _DAY else 0
        unread = [path for path in _segment_files(folder) if path.stat().st_mtime >= since]
    except _UNREADABLE:
        return False
    if not all(map(_sound, unread)):
        return False
    if unread:
        with suppress(OSError):  # a folder that is read-only still answers
            marker.touch(0o600)
            os.utime(marker, (now, now - _CLOCK_TICK))
    return True


def faults(folder: Path) -> list[str]:
    """Read every byte, and name the files that are damaged."""
    try:
        paths = _segment_files(folder)
    except _UNREADABLE:
        return ["the search index's list of segments is damaged"]
    return [f"the search index file {path.name} is damaged" for path in paths if not _sound(path)]


def _segment_files(folder: Path) -> list[Path]:
    meta = msgspec.json.decode((folder / "meta.json").read_bytes(), type=_Meta)
    return [folder / name for segment in meta.segments for name in segment.files()]


def _sound(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            end = file.seek(-8, os.SEEK_END)
            length = int.from_bytes(file.read(4), "little")
            left = file.seek(end - length)
            footer = msgspec.json.decode(file.read(length), type=_Footer)
            file.seek(0)
            crc = 0
            while chunk := file.read(min(left, 1 << 20)):
                crc, left = zlib.crc32(chunk, crc), left - len(chunk)
    except _UNREADABLE:
        return False
    return crc == footer.crc
