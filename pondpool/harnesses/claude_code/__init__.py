"""Claude Code: a JSONL file for each session, and one for each of its subagents."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pondpool.contract.reports import Watch
from pondpool.harnesses.base import FileStream, Parser, Unit
from pondpool.harnesses.claude_code.parser import ClaudeCodeParser
from pondpool.harnesses.discovery import file_units, folder_from, head, home_of, place
from pondpool.harnesses.values import Json, embedded, encodable, name


class ClaudeCode:
    name = "claude-code"

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        if chosen := folder_from(environment, "CLAUDE_CONFIG_DIR"):
            return [chosen]
        home = home_of(environment)
        former = (folder_from(environment, "XDG_CONFIG_HOME") or home / ".config") / "claude"
        return [home / ".claude", former] if former.is_dir() else [home / ".claude"]

    def watches(self, root: Path) -> list[Watch]:
        return [Watch(str(_projects(root)))]

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        return file_units(_projects(root), _is_transcript, changed)

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        path, stem = unit.path, encodable(unit.path.stem)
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

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return ClaudeCodeParser(session_id, state)


def _projects(root: Path) -> Path:
    """A root is Claude Code's own folder, or the folder of projects in it."""
    is_own = root.name in (".claude", "claude") or (root / "settings.json").exists()
    return root / "projects" if is_own or (root / "projects").is_dir() else root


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
    return encodable(f"{folder.name}/{path.name}")


def _folder_above_subagents(path: Path, root: Path) -> str | None:
    folders = path.relative_to(root).parts[:-1]
    return (
        encodable(folders[folders.index("subagents", 1) - 1])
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
