"""Cline: two JSON files for each session, or in older releases a task folder."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, RowStream, Unit
from pondpool.harnesses.discovery import place
from pondpool.harnesses.documents import Document
from pondpool.harnesses.patterns import name_below, small_json
from pondpool.harnesses.task_folders import TaskFolders
from pondpool.harnesses.values import instant, mapping, name

_ENDING = ".messages.json"


class Cline(TaskFolders):
    """Finds Cline's sessions. A root is its data folder, its sessions', or the extension's."""

    name = "cline"
    patterns = (*TaskFolders.patterns, f"sessions/*/*{_ENDING}", f"*/*{_ENDING}")

    def describers(self, path: Path) -> list[Path]:
        if path.name.endswith(_ENDING):
            return [path.with_name(f"{path.parent.name}.json")]
        return super().describers(path)

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream]:
        path = unit.path
        if not path.name.endswith(_ENDING):
            yield from super().streams(root, unit)
            return
        about, document = small_json(self.describers(path)[0]), Document(path, "messages")
        details = mapping(about.get("metadata"))
        own, folder = well_formed(path.name.removesuffix(_ENDING)), well_formed(path.parent.name)
        facts = replace(
            place(name(about.get("cwd"))),
            title=name(details.get("title")),
            created_at=instant(about.get("started_at")),
            parent_session_id=name(mapping(details.get("fork")).get("forkedFromSessionId")),
        )
        if own != folder:  # a subagent's or a teammate's messages lie beside those of the lead
            own = f"{folder}/{own}"
            facts = replace(
                facts, source_agent="cline/subagent", parent_session_id=folder, title=None
            )
        yield document.stream(own, name_below(root, path), facts)


HARNESS = Cline()
