"""Find transcript files, and learn from their first records where a session belongs."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import IO

import zstandard

from pondpool.config.repos import repo_on_disk
from pondpool.files import well_formed
from pondpool.harnesses.base import Unit
from pondpool.harnesses.events import Facts
from pondpool.harnesses.values import BLANK, Json, embedded

_HEAD_LINES = 200
_HEAD_LINE_BYTES = 16 << 20


def stamp(path: str | Path) -> str:
    """Changes when the file does. Empty if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116 - making a Path costs more than the call
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, in order of name. Nothing, if it is gone."""
    try:
        with os.scandir(folder) as listing:
            return sorted(listing, key=attrgetter("name"))
    except (FileNotFoundError, NotADirectoryError):
        return []


def file_units(
    top: Path, wanted: Callable[[str], bool], changed: Iterable[Path] | None
) -> Iterator[Unit]:
    """The files below `top` with a wanted name: all, or those at or below a changed path."""
    for path in [top] if changed is None else dict.fromkeys(changed):
        if top.is_relative_to(path):
            yield from _walk(top, wanted, set())
        elif not path.is_relative_to(top):
            continue
        elif path.is_dir():
            yield from _walk(path, wanted, set())
        elif wanted(path.name) and path.is_file():
            yield Unit(path, stamp(path))


def _walk(folder: Path, wanted: Callable[[str], bool], linked: set[str]) -> Iterator[Unit]:
    try:
        found = entries(folder)
    except PermissionError:
        yield Unit(folder, "unreadable")  # opening it says why, and the rest is still read
        return
    for entry in found:
        try:
            is_file, is_folder = entry.is_file(), entry.is_dir()
        except OSError:
            continue  # a link that leads round in a circle
        if is_file and wanted(entry.name):
            yield Unit(entry.path, stamp(entry.path))
        elif is_folder and (not entry.is_symlink() or _is_new_link(entry, linked)):
            yield from _walk(folder / entry.name, wanted, linked)


def _is_new_link(entry: os.DirEntry[str], linked: set[str]) -> bool:
    target = os.path.realpath(entry.path)
    if target in linked or Path(entry.path).parent.resolve().is_relative_to(target):
        return False
    linked.add(target)
    return True


def decompressed(file: IO[bytes]) -> IO[bytes]:
    reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    return io.BufferedReader(reader)


def head(path: Path) -> Iterator[Json]:
    """A file's first complete lines. One that is broken or huge comes as an empty object."""
    with path.open("rb") as raw:
        file = decompressed(raw) if path.suffix == ".zst" else raw
        try:
            for line in islice(iter(lambda: file.readline(_HEAD_LINE_BYTES), b""), _HEAD_LINES):
                entry = embedded(line)
                # Lines that end in CR alone will never be complete: sync must see them to say so.
                if entry or (line.endswith(b"\n") and line.strip(BLANK)) or b"}\r{" in line:
                    yield entry
        except zstandard.ZstdError:
            yield {}  # sync reads the file next, and reports it


def place(cwd: str | None) -> Facts:
    """What the disk knows of a session that began in `cwd`."""
    repo = repo_on_disk(cwd) if cwd else None
    return Facts(project=cwd, cwd=cwd, repo=repo and well_formed(repo))
