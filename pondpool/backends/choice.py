"""Which backend serves this user, and why."""

import os
import shutil
from pathlib import Path
from typing import Literal

import msgspec

from pondpool.config import Config, ConfigError
from pondpool.config.settings import Mode, Pond
from pondpool.contract.errors import RecallError
from pondpool.files import create_once
from pondpool.registry import HARNESSES

FORMAT = 1


class Choice(msgspec.Struct, frozen=True):
    """A backend, and why it is the one."""

    mode: Mode
    reason: str


class _Record(msgspec.Struct, frozen=True):
    """What the first start picked, as `backend.json` keeps it."""

    format: int
    mode: Literal["builtin", "managed"]
    reason: str


def choose(config: Config) -> Choice:
    """The configured backend; else the one that the first start picked, whatever PATH is now."""
    if configured := _configured(config.pond):
        return configured
    path = config.places.state / "backend.json"
    if not path.exists():
        try:
            create_once(path, msgspec.json.encode(_pick(config)))
        except OSError as error:
            fix = "make it writable, or set PONDPOOL_HOME"
            raise ConfigError(f"cannot write in {path.parent} ({error.strerror}); {fix}") from None
    record = _read(path)
    return Choice(record.mode, f"{record.reason} at the first start; pond.mode changes it")


def require_builtin(config: Config, command: str) -> None:
    choice = choose(config)
    if choice.mode != "builtin":
        raise RecallError(
            "invalid",
            f"`pondpool {command}` works on the built-in archive alone, and the backend is pond "
            f"({choice.mode}: {choice.reason}). Nothing was changed.",
        )


def _configured(pond: Pond) -> Choice | None:
    if pond.mode == "url" and not pond.url:
        raise ConfigError('pond.mode is "url", but pond.url is not set; give the address of /mcp')
    if pond.mode:
        return Choice(pond.mode, "pond.mode says so")
    if pond.url and pond.binary_path:
        raise ConfigError("pond.url and pond.binary_path are both set; set pond.mode to pick one")
    if pond.url:
        return Choice("url", "pond.url is set")
    if pond.binary_path:
        return Choice("managed", "pond.binary_path is set")
    return None


def _pick(config: Config) -> _Record:
    """The choice lasts, so pond gets it only where it will hold all the history that there is."""
    if config.places.archive.exists():
        return _Record(FORMAT, "builtin", "a built-in archive was there")
    if not shutil.which("pond", path=config.environment.get("PATH", os.defpath)):
        return _Record(FORMAT, "builtin", "pond was not found")
    from pondpool.backends.pond import adapters, binary

    if not (program := binary.find(config)):
        return _Record(FORMAT, "builtin", "pond was not found")
    missed = adapters.unread(config, HARNESSES)
    missed += ["OpenClaw's compressed sessions"] * adapters.has_packed_sessions(config)
    is_in_use = adapters.settings(config) is not None or adapters.store(config) is not None
    if missed:
        hint = " (`pondpool import pond` adds what only it holds)" if is_in_use else ""
        return _Record(FORMAT, "builtin", f"pond{hint} would have missed {', '.join(missed)}")
    if is_in_use or adapters.has_history(config, "openclaw"):
        return _Record(FORMAT, "managed", f"{program} was found")
    return _Record(FORMAT, "builtin", "pond was not set up")


def _read(path: Path) -> _Record:
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict[str, object])
        if isinstance(stamp := fields.get("format"), int) and stamp > FORMAT:
            raise ConfigError(f"{path} was written by a newer pondpool; upgrade, or set pond.mode")
        return msgspec.convert(fields, _Record)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path} is damaged ({error}); delete it, or set pond.mode") from None
