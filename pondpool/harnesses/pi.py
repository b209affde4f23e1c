"""pi: a JSONL file for each session."""

from pathlib import Path

from pondpool.files import well_formed
from pondpool.harnesses.jsonl import JsonlHarness
from pondpool.harnesses.pi_entries import EntryParser
from pondpool.harnesses.values import Json, name


class Pi(JsonlHarness):
    """Finds pi's sessions. A root is the session folder, or pi's own folder above it."""

    name = "pi"
    parser_type = EntryParser

    def folders(self, root: Path) -> list[Path]:
        below = (root / "agent" / "sessions", root / "sessions")
        return [next((folder for folder in below if folder.is_dir()), root)]

    def session_id(self, path: Path, first: list[Json]) -> str:
        header = next((entry for entry in first if entry.get("type") == "session"), {})
        return name(header.get("id")) or EntryParser.id_in(well_formed(path.stem))


HARNESS = Pi()
