"""The kind of harness whose sessions lie at fixed depths, among files that must not be read."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from pondpool.contract.reports import Watch
from pondpool.files import well_formed
from pondpool.harnesses import documents, plain_text
from pondpool.harnesses.base import FileStream, Parser, Unit
from pondpool.harnesses.databases import database_stamp
from pondpool.harnesses.discovery import entries, stamp
from pondpool.harnesses.events import Facts
from pondpool.harnesses.json_parser import JsonParser
from pondpool.harnesses.values import Json, embedded

_DATABASES = (".db", ".vscdb")
_NOTE_BYTES = 16 << 20


class PatternHarness:
    """A `Harness` that opens only what its patterns match. A subclass supplies `streams`."""

    name: str
    patterns: tuple[str, ...]
    """Paths below a root, with a shell's wildcards."""
    parser_type: type[JsonParser]
    is_among_checkouts = False
    """Whether the folders below a root are too many to watch, but for those that hold a match."""

    def describers(self, path: Path) -> list[Path]:
        """Name the other files that give a session its title or folder."""
        return []

    def watches(self, root: Path) -> list[Watch]:
        if self.is_among_checkouts:
            holders = {root, *(unit.path.parent for unit in self.units(root))}
            return [Watch(str(folder), recursive=False) for folder in sorted(holders)]
        found = []
        for *folders, _ in (pattern.split("/") for pattern in self.patterns):
            fixed = list(takewhile(lambda folder: "*" not in folder, folders))
            found.append(Watch(str(root.joinpath(*fixed)), recursive=fixed != folders))
        return found

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        starts = [root] if changed is None else list(changed)
        found = (_bearing_on(root, each, start) for each in self.patterns for start in starts)
        for path in dict.fromkeys(path for paths in found for path in paths):
            own = database_stamp(path) if path.suffix in _DATABASES else stamp(path)
            yield Unit(path, " ".join([own, *map(stamp, self.describers(path))]))

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return self.parser_type(session_id, state)

    def rebuild(self, records: Iterable[bytes]) -> bytes | None:
        """Give back the file that a stream of rows was made from, if it was made from one."""
        log = list(records)
        return documents.rebuild(log) or plain_text.rebuild(log)


def file_stream(root: Path, path: Path, session_id: str, facts: Facts) -> FileStream:
    return FileStream(session_id=session_id, name=name_below(root, path), facts=facts, path=path)


def name_below(root: Path, path: Path) -> str:
    return well_formed(path.relative_to(root).as_posix())


def small_file(path: Path) -> bytes:
    """Read a file that only describes a session. Without it, the session still imports."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(_NOTE_BYTES)
    return b""


def small_json(path: Path) -> Json:
    return embedded(small_file(path))


def _bearing_on(root: Path, pattern: str, changed: Path) -> Iterator[Path]:
    """Find the changed file itself, or else all matches in the deepest folder that it lies in."""
    parts = pattern.split("/")
    if root.is_relative_to(changed):
        yield from _matches(root, parts)
    elif changed.is_relative_to(root):
        below = changed.relative_to(root).parts
        if all(map(fnmatchcase, below, parts[:-1])):
            is_match = len(below) == len(parts) and fnmatchcase(below[-1], parts[-1])
            depth = len(parts) if is_match else min(len(below), len(parts) - 1)
            yield from _matches(root.joinpath(*below[:depth]), parts[depth:])


def _matches(top: Path, parts: Sequence[str]) -> Iterator[Path]:
    if not parts:
        if top.is_file():
            yield top
    elif "*" not in parts[0]:
        yield from _matches(top / parts[0], parts[1:])
    else:
        for entry in entries(top):
            if fnmatchcase(entry.name, parts[0]) and os.access(
                entry, os.X_OK if parts[1:] else os.F_OK
            ):
                yield from _matches(top / entry.name, parts[1:])
