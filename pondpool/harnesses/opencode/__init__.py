"""opencode: a SQLite database and, from before it, a tree of JSON files."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from pondpool.contract.reports import Problem, Watch
from pondpool.harnesses.base import Parser, RowStream, SourceError, Unit
from pondpool.harnesses.databases import SIDE_FILES, database_stamp, open_database
from pondpool.harnesses.discovery import entries, folder_from, home_of, place
from pondpool.harnesses.opencode.database import check_nothing_is_missed, database_sessions
from pondpool.harnesses.opencode.parser import OpenCodeParser
from pondpool.harnesses.opencode.records import Session, read_changes
from pondpool.harnesses.opencode.tree import TreeSession, tree_units
from pondpool.harnesses.values import encodable, name


class OpenCode:
    """A root is opencode's data folder, or a database file."""

    name = "opencode"

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        data = folder_from(environment, "XDG_DATA_HOME") or home_of(environment) / ".local/share"
        folder = data / "opencode"
        chosen = environment.get("OPENCODE_DB", "").strip()
        database = folder / chosen
        if chosen in ("", ":memory:") or (database.parent == folder and _is_database(chosen)):
            return [folder]
        return [folder, database]

    def watches(self, root: Path) -> list[Watch]:
        if root.is_file():
            return [Watch(str(root.parent), recursive=False)]
        tree = [] if _databases(root) else [Watch(str(root / "storage"))]
        return [Watch(str(root), recursive=False), *tree]

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        paths = {root} if changed is None else set(changed)
        for database in _databases(root):
            if paths & {*database.parents, root}:
                yield Unit(database, database_stamp(database))
            elif paths & {Path(f"{database}{end}") for end in SIDE_FILES}:
                yield Unit(database, f"{database_stamp(database)} recent", recent_only=True)
        storage = root / "storage"
        if any(path.is_relative_to(storage) or storage.is_relative_to(path) for path in paths):
            yield from tree_units(storage)

    def streams(self, root: Path, unit: Unit) -> Iterator[RowStream | Problem]:
        if unit.path.is_relative_to(root / "storage"):
            yield _stream(TreeSession(root / "storage", unit), unit.path, "storage", precedence=0)
            return
        try:
            with open_database(unit.path) as database:
                for session in database_sessions(database, recent_only=unit.recent_only):
                    yield _stream(session, unit.path, encodable(unit.path.name), precedence=1)
                if not unit.recent_only:
                    check_nothing_is_missed(database)
        except SourceError as error:
            yield Problem(self.name, str(unit.path), str(error))

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return OpenCodeParser(session_id, state)


def _is_database(file: str) -> bool:
    return file == "opencode.db" or (file.startswith("opencode-") and file.endswith(".db"))


def _databases(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    return [root / entry.name for entry in entries(root) if _is_database(entry.name)]


def _stream(session: Session, location: Path, store: str, precedence: int) -> RowStream:
    return RowStream(
        session_id=str(session.row["id"]),
        name=store,
        facts=place(name(session.row.get("directory"))),
        precedence=precedence,
        location=str(location),
        read=partial(read_changes, session),
    )
