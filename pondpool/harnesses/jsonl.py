"""The usual kind of harness: one that keeps a JSONL file for each session."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from pondpool.contract.reports import Watch
from pondpool.files import well_formed
from pondpool.harnesses.base import BrokenRecord, FileStream, Parser, Unit
from pondpool.harnesses.discovery import file_units, head, place
from pondpool.harnesses.json_parser import JsonParser
from pondpool.harnesses.values import Json


class JsonlHarness:
    """A `Harness` whose subclass gives a name and a parser, and overrides only what differs."""

    name: str
    parser_type: type[JsonParser]

    def folders(self, root: Path) -> list[Path]:
        """Name the folders that hold transcripts. Nothing outside them is watched or read."""
        return [root]

    def is_transcript(self, file: str) -> bool:
        return file.endswith(".jsonl")

    def session_id(self, path: Path, first: list[Json]) -> str:
        """Tell a file's session from its path and its first records."""
        return well_formed(path.stem)

    def watches(self, root: Path) -> list[Watch]:
        return [Watch(str(folder)) for folder in self.folders(root)]

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        for folder in self.folders(root):
            yield from file_units(folder, self.is_transcript, changed)

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        entries = head(unit.path)
        first = list(islice(entries, 3))
        if not first:
            return  # the header, which names the session, is still to come
        session_id = self.session_id(unit.path, first)
        facts = place(self._first_cwd(session_id, chain(first, entries)))
        name = well_formed(unit.path.stem)
        yield FileStream(session_id=session_id, name=name, facts=facts, path=unit.path)

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return self.parser_type(session_id, state)

    def _first_cwd(self, session_id: str, entries: Iterable[Json]) -> str | None:
        """Sync must know the project before it copies a file, as the user may have excluded it."""
        parser = self.parser_type(session_id, None)
        for entry in entries:
            with suppress(BrokenRecord, RecursionError):
                parser.read(entry)
            if parser.seen.cwd:
                break
        return parser.seen.cwd
