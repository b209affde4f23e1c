"""opencode's older store: a JSON file for each session, message and part."""

from collections.abc import Iterator
from pathlib import Path

from pondpool.files import well_formed
from pondpool.harnesses.base import Unit
from pondpool.harnesses.discovery import entries, stamp
from pondpool.harnesses.values import Json, digest, embedded, instant, mapping


def tree_units(storage: Path) -> Iterator[Unit]:
    """A unit for each session. Its stamp covers the last message, which is the one that grows."""
    described = {
        path.stem: path
        for project in entries(storage / "session")
        for path in _json_files(Path(project.path))
    }
    folders = {
        entry.name: Path(entry.path) for entry in entries(storage / "message") if entry.is_dir()
    }
    for session_id, path in (folders | described).items():
        messages = storage / "message" / session_id
        newest = _json_files(messages)[-1:]
        versions = [_version(storage, message) for message in newest]
        yield Unit(path, digest(stamp(path), stamp(messages), versions))


def _json_files(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in entries(folder) if entry.name.endswith(".json")]


def _parts(storage: Path, message: Path) -> list[Path]:
    return _json_files(storage / "part" / message.stem)


def _version(storage: Path, message: Path) -> str:
    return digest([stamp(path) for path in (message, *_parts(storage, message))])[:8]


class TreeSession:
    """A `Session` in opencode's tree of files."""

    def __init__(self, storage: Path, unit: Unit) -> None:
        self._storage = storage
        self._files = {
            well_formed(path.stem): path
            for path in _json_files(storage / "message" / unit.path.stem)
        }
        described = embedded(unit.path.read_bytes()) if unit.path.is_file() else {}
        described.pop("share", None)  # holds the secret of a shared link
        self.row: Json = described | {"id": well_formed(unit.path.stem)}
        self.stamp = unit.stamp

    def versions(self) -> dict[str, str]:
        ordered = sorted(self._files, key=self._created)
        return {key: _version(self._storage, self._files[key]) for key in ordered}

    def _created(self, message_id: str) -> int:
        data = embedded(self._files[message_id].read_bytes())
        return instant(mapping(data.get("time")).get("created")) or 0

    def load(self, message_id: str) -> list[Json]:
        message = self._files[message_id]
        return [
            {"id": well_formed(path.stem), "data": path.read_bytes()}
            for path in (message, *_parts(self._storage, message))
        ]
