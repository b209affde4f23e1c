"""Kilo Code: opencode's database under another name, or in older releases Cline's task folders."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pondpool.contract.reports import Problem, Watch
from pondpool.harnesses.base import FileStream, Parser, RowStream, Unit
from pondpool.harnesses.opencode import OpenCode
from pondpool.harnesses.task_folders import TaskFolders


class KiloDatabase(OpenCode):
    """Finds the sessions in Kilo's database."""

    name = "kilo-code"
    database_stem = "kilo"


class KiloTasks(TaskFolders):
    """Finds the tasks of Kilo's editor extension."""

    name = "kilo-code"


class KiloCode:
    """A `Harness` for both stores. A root is either's folder."""

    name = "kilo-code"

    def __init__(self) -> None:
        self._database, self._tasks = KiloDatabase(), KiloTasks()
        self.rebuild = self._tasks.rebuild

    def watches(self, root: Path) -> list[Watch]:
        return self._store(root).watches(root)

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        return self._store(root).units(root, changed)

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream | Problem]:
        return self._store(root).streams(root, unit)

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        store = self._tasks if name.startswith("tasks/") else self._database
        return store.parser(session_id, name, state)

    def _store(self, root: Path) -> KiloDatabase | KiloTasks:
        is_extension = root.name == "kilocode.kilo-code" or (root / "tasks").is_dir()
        return self._tasks if is_extension else self._database


HARNESS = KiloCode()
