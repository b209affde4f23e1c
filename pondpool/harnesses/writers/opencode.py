"""A new session for opencode, as the JSON that it imports."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from pondpool.files import xdg_folder
from pondpool.harnesses.base import Export, SourceError
from pondpool.harnesses.databases import open_database
from pondpool.harnesses.opencode.export import exported
from pondpool.harnesses.values import Json, embedded, mapping, sequence, string
from pondpool.harnesses.writers import NO_MODEL, HandOff
from pondpool.registry.roots import Environment

_NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
_ID_TIMES = 1 << 48


def write(hand_off: HandOff, root: Path, environment: Environment) -> tuple[str, Export]:
    session_id = _new_id("ses", ~hand_off.time)  # the newest session sorts first
    session: Json = {
        "id": session_id,
        "slug": "hand-off",
        "title": hand_off.title,
        "directory": hand_off.folder,
        "time_created": hand_off.time,
    }
    entries = list(_entries(hand_off, _model(environment)))
    return session_id, exported(session, entries, version_2=_is_version_2(root))


def _is_version_2(root: Path) -> bool:
    with suppress(OSError, SourceError), open_database(root / "opencode.db") as database:
        return bool(database.columns("session_v2"))
    return False


def _new_id(kind: str, time: int) -> str:
    """opencode orders messages by their ids, which start with the time."""
    return f"{kind}_{(time << 12) % _ID_TIMES:012x}{token_hex(7)}"


def _model(environment: Environment) -> Json:
    """opencode goes on with the last prompt's model, so that must be one that the user has."""
    settings = _read(xdg_folder(environment, "CONFIG") / "opencode/opencode.json")
    provider, _, model = string(settings.get("model")).partition("/")
    if model:
        return {"providerID": provider, "modelID": model}
    recent = _read(xdg_folder(environment, "STATE") / "opencode/model.json").get("recent")
    return next(map(mapping, sequence(recent)), {"providerID": NO_MODEL, "modelID": NO_MODEL})


def _read(file: Path) -> Json:
    with suppress(OSError):
        return embedded(file.read_bytes())
    return {}


def _entries(hand_off: HandOff, model: Json) -> Iterator[Json]:
    previous = None
    for role, text, time in hand_off.turns():
        data: Json = {"role": role, "time": {"created": time}, "agent": "build"}
        if role == "user":
            data["model"] = model
        else:
            data |= model | {
                "time": {"created": time, "completed": time},
                "parentID": previous,
                "mode": "build",
                "path": {"cwd": hand_off.folder, "root": hand_off.folder},
                "cost": 0,
                "tokens": _NO_TOKENS,
                "finish": "stop",
            }
        previous = _new_id("msg", time)
        part = {"id": _new_id("prt", time), "data": {"type": "text", "text": text}}
        yield {"message": {"id": previous, "data": data}, "parts": [part]}
