"""Atoms that something else listed for a session, in `<state>/sessions/<session id>.json`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from pondpool.config.places import home_folder
from pondpool.contract.errors import RecallError

_FILE_SAFE = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
_LARGEST = 16 << 20


def listed_atoms(environment: Mapping[str, str], session_id: str) -> list[str]:
    """The file's layout is unpublished: an `atoms` list of strings or `{text}` is our guess."""
    if not _FILE_SAFE.fullmatch(session_id):
        return []
    path = _state_folder(environment) / "sessions" / f"{session_id}.json"
    if not path.is_file():
        return []
    try:
        if path.stat().st_size > _LARGEST:
            raise ValueError("it is larger than 16 MiB")
        content = json.loads(path.read_bytes())  # which detects a BOM and UTF-16
        listed = content.get("atoms") or [] if isinstance(content, dict) else None
        if not isinstance(listed, list):
            raise ValueError('expected {"atoms": [...]}')
    except (OSError, ValueError, RecursionError) as error:
        raise RecallError("invalid", f"cannot read {path}: {error}; mend or remove it") from None
    texts = (each.get("text") if isinstance(each, dict) else each for each in listed)
    return [
        text.strip().encode(errors="replace").decode()
        for text in texts
        if isinstance(text, str) and text.strip()
    ]


def _state_folder(environment: Mapping[str, str]) -> Path:
    if given := environment.get("OPENCLAW_STATE_DIR"):
        return Path(given).expanduser()
    home = Path(environment.get("OPENCLAW_HOME") or home_folder(environment)).expanduser()
    profile = environment.get("OPENCLAW_PROFILE") or "default"
    return home / (".openclaw" if profile == "default" else f".openclaw-{profile}")
