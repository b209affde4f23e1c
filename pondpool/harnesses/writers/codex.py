"""A new session for Codex: a rollout, with items for the model and events for the terminal."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from pondpool.contract.times import as_iso
from pondpool.files import read_text
from pondpool.harnesses.values import Json, mapping, name, string
from pondpool.harnesses.writers import HandOff, NewFile
from pondpool.registry.roots import Environment

_KINDS = {"user": ("input_text", "user_message"), "assistant": ("output_text", "agent_message")}


def write(hand_off: HandOff, root: Path, _: Environment) -> tuple[str, NewFile]:
    session_id, now = str(uuid4()), datetime.fromtimestamp(hand_off.time // 1000)
    path = root / f"sessions/{now:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{session_id}.jsonl"
    return session_id, NewFile.of(path, _records(hand_off, session_id, _provider(root)))


def _provider(root: Path) -> str:
    """The terminal refuses a session that names no provider."""
    settings: Json = {}
    with suppress(OSError, ValueError):  # Codex itself says what is wrong with its settings
        settings = tomllib.loads(read_text(root / "config.toml"))
    profile = mapping(mapping(settings.get("profiles")).get(string(settings.get("profile"))))
    return name((settings | profile).get("model_provider")) or "openai"


def _records(hand_off: HandOff, session_id: str, provider: str) -> Iterator[Json]:
    def record(time: int, kind: str, **payload: object) -> Json:
        return {"timestamp": as_iso(time), "type": kind, "payload": payload}

    *_, began = next(hand_off.turns())
    yield record(
        began,
        "session_meta",
        id=session_id,
        timestamp=as_iso(began),
        cwd=hand_off.folder,
        originator="pondpool",
        cli_version="0",
        source="cli",
        model_provider=provider,
    )
    for role, text, time in hand_off.turns():
        block, event = _KINDS[role]
        content = [{"type": block, "text": text}]
        yield record(time, "response_item", type="message", role=role, content=content)
        yield record(time, "event_msg", type=event, message=text)
