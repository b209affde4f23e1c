"""A new session for pi: a header, and a chain of entries."""

import re
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex
from uuid import uuid4

from pondpool.contract.times import as_iso
from pondpool.harnesses.values import Json
from pondpool.harnesses.writers import NO_MODEL, HandOff, NewFile
from pondpool.registry.roots import Environment, named_folder

_ZEROS = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
_ANSWER = {
    "api": NO_MODEL,
    "provider": NO_MODEL,
    "model": NO_MODEL,
    "stopReason": "stop",
    "usage": {**_ZEROS, "totalTokens": 0, "cost": {**_ZEROS, "total": 0}},
}


def write(hand_off: HandOff, root: Path, environment: Environment) -> tuple[str, NewFile]:
    session_id = str(uuid4())
    if not named_folder(environment, "PI_CODING_AGENT_SESSION_DIR"):  # that one has no subfolders
        root /= "--" + re.sub(r"[/\\:]", "-", hand_off.folder.removeprefix("/")) + "--"
    path = root / f"{re.sub('[:.]', '-', as_iso(hand_off.time))}_{session_id}.jsonl"
    return session_id, NewFile.of(path, _records(hand_off, session_id))


def _records(hand_off: HandOff, session_id: str) -> Iterator[Json]:
    *_, began = next(hand_off.turns())
    header = {"version": 3, "id": session_id, "timestamp": as_iso(began), "cwd": hand_off.folder}
    yield {"type": "session", **header}
    place: Json = {"id": token_hex(4), "parentId": None, "timestamp": as_iso(began)}
    yield {"type": "session_info", **place, "name": hand_off.title}
    for role, text, time in hand_off.turns():
        message = {"role": role, "content": [{"type": "text", "text": text}], "timestamp": time}
        place = {"id": token_hex(4), "parentId": place["id"], "timestamp": as_iso(time)}
        yield {
            "type": "message",
            **place,
            "message": message | _ANSWER if role == "assistant" else message,
        }
