"""Cursor, whose three stores may each hold the same chat: transcripts, the editor's, the CLI's."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pondpool.files import well_formed
from pondpool.harnesses import plain_text, snapshots
from pondpool.harnesses.base import FileStream, RowStream, Unit
from pondpool.harnesses.cursor.databases import cli_streams, editor_streams
from pondpool.harnesses.cursor.parser import CursorParser
from pondpool.harnesses.discovery import entries, place
from pondpool.harnesses.events import Facts
from pondpool.harnesses.patterns import PatternHarness, file_stream, name_below

_EDITOR = "globalStorage/state.vscdb"
_TRANSCRIPTS = "projects/*/agent-transcripts"
_WRITER = re.compile(r"^(?=(?:user|assistant):\r?$)", re.MULTILINE)


class Cursor(PatternHarness):
    """Finds Cursor's chats. A root is its own folder, or the editor's `User` folder."""

    name = "cursor"
    patterns = (
        _EDITOR,
        "chats/*/*/store.db",
        f"{_TRANSCRIPTS}/*.txt",
        f"{_TRANSCRIPTS}/*.jsonl",
        f"{_TRANSCRIPTS}/*/*.jsonl",
        f"{_TRANSCRIPTS}/*/subagents/*.jsonl",
    )
    parser_type = CursorParser

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        for unit in super().units(root, changed):
            # The editor writes to its database all the time, mostly of other things.
            is_partial = changed is not None and unit.path == root / _EDITOR
            yield Unit(unit.path, f"{unit.stamp} recent", True) if is_partial else unit

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream]:
        path = unit.path
        if path.suffix == ".vscdb":
            yield from editor_streams(path, recent_only=unit.recent_only)
        elif path.suffix == ".db":
            yield from cli_streams(path, unit.stamp)
        else:
            dashed = well_formed(path.relative_to(root).parts[1])
            folder = _folder_named(Path("/"), dashed)
            facts = place(folder) if folder else Facts(project=dashed, is_dashed=True)
            # Most of its lines have no time.
            facts = replace(facts, created_at=int(path.stat().st_mtime * 1000))
            if path.parent.name == "subagents":
                parent = well_formed(path.parts[-3])
                facts = replace(facts, source_agent="cursor/subagent", parent_session_id=parent)
            chat_id = well_formed(path.stem)
            if path.suffix == ".jsonl":
                yield file_stream(root, path, chat_id, facts)
            else:
                load, name = partial(_text_records, path), name_below(root, path)
                yield snapshots.snapshot_stream(chat_id, name, facts, path, unit.stamp, load)


def _text_records(path: Path) -> Iterator[snapshots.Keyed]:
    """Older transcripts are text, in which a line of its own names each writer."""
    blocks = filter(None, _WRITER.split(plain_text.read_exactly(path)))
    return plain_text.records(
        ("user" if block.lstrip("\ufeff").startswith("user:") else "assistant", block)
        for block in blocks
    )


def _folder_named(top: Path, dashed: str) -> str | None:
    """Find the folder whose path reads so once all but its letters and digits are dashes."""
    with suppress(OSError):
        for entry in entries(top):
            start = re.sub(r"[^A-Za-z0-9]+", "-", entry.name).strip("-")
            if start and start == dashed:
                return well_formed(entry.path)
            rest = dashed.removeprefix(f"{start}-")
            if rest != dashed and (found := _folder_named(Path(entry.path), rest)):
                return found
    return None


HARNESS = Cursor()
