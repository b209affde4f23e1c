"""A new session for Claude Code: a chain of lines, in the folder of its project."""

import re
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

from pondpool.contract.times import as_iso
from pondpool.harnesses.values import Json
from pondpool.harnesses.writers import HandOff, NewFile
from pondpool.registry.roots import Environment

_LONGEST_NAME = 200


def write(hand_off: HandOff, root: Path, _: Environment) -> tuple[str, NewFile]:
    session_id = str(uuid4())
    path = root / "projects" / _project_name(hand_off.folder) / f"{session_id}.jsonl"
    return session_id, NewFile.of(path, _records(hand_off, session_id))


def _project_name(folder: str) -> str:
    """JavaScript counts an emoji as two characters, and so makes two dashes of it."""
    name = re.sub("[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", folder)
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}-pondpool"


def _records(hand_off: HandOff, session_id: str) -> Iterator[Json]:
    parent = None
    for role, text, time in hand_off.turns():
        uuid = str(uuid4())
        yield {
            "type": role,
            "uuid": uuid,
            "parentUuid": parent,
            "isSidechain": False,
            "sessionId": session_id,
            "cwd": hand_off.folder,
            "timestamp": as_iso(time),
            "message": {"role": role, "content": [{"type": "text", "text": text}]},
        }
        parent = uuid
    yield {"type": "ai-title", "aiTitle": hand_off.title, "sessionId": session_id}
