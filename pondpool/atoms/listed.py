"""Atoms that something else listed for a session, in `<state>/sessions/<session id>.json`."""

import json
import re
from collections.abc import Mapping

from pondpool.contract.errors import RecallError
from pondpool.files import well_formed
from pondpool.registry.roots import openclaw_folder

_FILE_SAFE = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
_LARGEST = 16 << 20


def listed_atoms(environment: Mapping[str, str], session_id: str) -> list[str]:
    """Read a session's list. This is experimental, since the file's layout is unpublished."""
    if not _FILE_SAFE.fullmatch(session_id):
        return []
    path = openclaw_folder(environment) / "sessions" / f"{session_id}.json"
    if not path.is_file():
        return []
    try:
        if path.stat().st_size > _LARGEST:
            raise ValueError("it is larger than 16 MiB")
        content = json.loads(path.read_bytes())
        listed = content.get("atoms") or [] if isinstance(content, dict) else None
        if not isinstance(listed, list):
            raise ValueError('expected {"atoms": [...]}')
    except (OSError, ValueError, RecursionError) as error:
        raise RecallError("invalid", f"cannot read {path}: {error}; mend or remove it") from None
    texts = (each.get("text") if isinstance(each, dict) else each for each in listed)
    return [well_formed(text.strip()) for text in texts if isinstance(text, str) and text.strip()]
