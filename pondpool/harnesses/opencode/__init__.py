"""opencode: a SQLite database and, from before it, a tree of JSON files."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from pondpool.contract.reports import Watch
from pondpool.files import well_formed
from pondpool.harnesses.base import Export, Parser, RowStream, Unit
from pondpool.harnesses.databases import SIDE_FILES, database_stamp, open_database
from pondpool.harnesses.discovery import entries, place
from pondpool.harnesses.opencode.database import check_nothing_is_missed, database_sessions
from pondpool.harnesses.opencode.export import export
from pondpool.harnesses.opencode.parser import OpenCodeParser
from pondpool.harnesses.opencode.records import Session, read_changes
from pondpool.harnesses.opencode.tree import TreeSession, tree_units
from pondpool.harnesses.values import name
from pondpool.registry.roots import is_opencode_database


class OpenCode:
    """Finds opencode's sessions. A root is its data folder, or a database file."""

    name = "opencode"
    database_stem = "opencode"

    def watches(self, root: Path) -> list[Watch]:
        if root.is_file():
            return [Watch(str(root.parent), recursive=False)]
        tree = [] if self._databases(root) else [Watch(str(root / "storage"))]
        return [Watch(str(root), recursive=False), *tree]

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        paths = {root} if changed is None else set(changed)
        for database in self._databases(root):
            if paths & {*database.parents, root}:
                yield Unit(database, database_stamp(database))
            elif paths & {Path(f"{database}{end}") for end in SIDE_FILES}:
                yield Unit(database, f"{database_stamp(database)} recent", recent_only=True)
        storage = root / "storage"
        if any(path.is_relative_to(storage) or storage.is_relative_to(path) for path in paths):
            yield from tree_units(storage)

    def streams(self, root: Path, unit: Unit) -> Iterator[RowStream]:
        if unit.path.is_relative_to(root / "storage"):
            yield _stream(TreeSession(root / "storage", unit), unit.path, "storage", precedence=0)
            return
        with open_database(unit.path) as database:
            for session in database_sessions(database, recent_only=unit.recent_only):
                yield _stream(session, unit.path, well_formed(unit.path.name), precedence=1)
            if not unit.recent_only:
                check_nothing_is_missed(database)

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return OpenCodeParser(session_id, state)

    def export(self, records: Iterable[bytes]) -> Export | None:
        return export(records)

    def _databases(self, root: Path) -> list[Path]:
        if root.is_file():
            return [root]
        files = (entry.name for entry in entries(root))
        return [root / file for file in files if is_opencode_database(file, self.database_stem)]


HARNESS = OpenCode()


def _stream(session: Session, location: Path, store: str, precedence: int) -> RowStream:
    return RowStream(
        session_id=str(session.row["id"]),
        name=store,
        facts=place(name(session.row.get("directory"))),
        precedence=precedence,
        location=str(location),
        read=partial(read_changes, session),
    )
