"""Claude Code: a JSONL file for each session, and one for each of its subagents."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, Unit
from pondpool.harnesses.claude_code.parser import ClaudeCodeParser
from pondpool.harnesses.discovery import head, place
from pondpool.harnesses.jsonl import JsonlHarness
from pondpool.harnesses.values import Json, embedded, name


class ClaudeCode(JsonlHarness):
    """Finds Claude Code's sessions. A root is its own folder, or the folder of projects in it."""

    name = "claude-code"
    parser_type = ClaudeCodeParser

    def folders(self, root: Path) -> list[Path]:
        is_own = root.name in (".claude", "claude") or (root / "settings.json").exists()
        return [root / "projects" if is_own or (root / "projects").is_dir() else root]

    def is_transcript(self, file: str) -> bool:
        return _is_transcript(file)

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        path, stem = unit.path, well_formed(unit.path.stem)
        session_id, facts = stem, place(_cwd(path) or _neighbours_cwd(path))
        if stem.startswith("agent-"):
            parent = _folder_above_subagents(path, root) or _named_session(path)
            if parent is None:
                return  # the first line, which names the parent, is still to come
            session_id = f"{parent}/{stem}"
            facts = replace(
                facts,
                source_agent="claude-code/subagent",
                parent_session_id=parent,
                title=name(_meta(path).get("description")),
            )
        yield FileStream(session_id=session_id, name=_stream_name(path), facts=facts, path=path)


HARNESS = ClaudeCode()


def _is_transcript(file: str) -> bool:
    return file.endswith(".jsonl") and file not in ("journal.jsonl", "history.jsonl")


def _cwd(path: Path) -> str | None:
    return next(filter(None, (name(entry.get("cwd")) for entry in head(path))), None)


def _neighbours_cwd(path: Path) -> str | None:
    """A file's first lines may echo a prompt and name no folder. Exclusions must cover them too."""
    with suppress(OSError), os.scandir(path.parent) as listing:
        for entry in islice(listing, 8):
            cwd = _cwd(Path(entry.path)) if _is_transcript(entry.name) and entry.is_file() else None
            if cwd and re.sub(r"[^A-Za-z0-9]", "-", cwd) == path.parent.name:
                return cwd
    return None


def _stream_name(path: Path) -> str:
    """A session that is resumed in another folder has a file under each project."""
    nested = [folder.parent.parent for folder in path.parents if folder.name == "subagents"]
    folder = nested[0] if nested else path.parent
    return well_formed(f"{folder.name}/{path.name}")


def _folder_above_subagents(path: Path, root: Path) -> str | None:
    folders = path.relative_to(root).parts[:-1]
    return (
        well_formed(folders[folders.index("subagents", 1) - 1])
        if "subagents" in folders[1:]
        else None
    )


def _named_session(path: Path) -> str | None:
    named = [name(entry.get("sessionId")) for entry in head(path)]
    return next(filter(None, named), "unknown") if named else None


def _meta(path: Path) -> Json:
    with suppress(OSError), path.with_suffix(".meta.json").open("rb") as file:
        return embedded(file.read(1 << 20))
    return {}
