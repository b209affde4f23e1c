"""pi: a JSONL file for each session."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from pondpool.contract.reports import Watch
from pondpool.harnesses.base import FileStream, Parser, Unit
from pondpool.harnesses.discovery import file_units, folder_from, head, home_of, place
from pondpool.harnesses.pi_entries import EntryParser
from pondpool.harnesses.values import encodable, name


class Pi:
    name = "pi"

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        agent = folder_from(environment, "PI_CODING_AGENT_DIR")
        default = (agent or home_of(environment) / ".pi" / "agent") / "sessions"
        return [folder_from(environment, "PI_CODING_AGENT_SESSION_DIR") or default]

    def watches(self, root: Path) -> list[Watch]:
        return [Watch(str(_sessions(root)))]

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        return file_units(_sessions(root), lambda file: file.endswith(".jsonl"), changed)

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        first = list(islice(head(unit.path), 3))
        if not first:
            return  # the header, which names the session, is still to come
        header = next((entry for entry in first if entry.get("type") == "session"), {})
        stem = encodable(unit.path.stem)
        yield FileStream(
            session_id=name(header.get("id")) or EntryParser.id_in(stem),
            name=stem,
            facts=place(name(header.get("cwd"))),
            path=unit.path,
        )

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return EntryParser(session_id, state)


def _sessions(root: Path) -> Path:
    """A root is the session folder, or pi's own folder above it."""
    below = (root / "agent" / "sessions", root / "sessions")
    return next((folder for folder in below if folder.is_dir()), root)
