"""What the user's pond is set up to read, against the history that this machine has."""

import os
import tomllib
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from pondpool.config import Config
from pondpool.files import home_folder, read_text, xdg_folder
from pondpool.harnesses import load_harness
from pondpool.registry import ALIASES, HARNESSES
from pondpool.registry.roots import openclaw_folder

Table = dict[str, Any]

_PACKED_ROWS = ("transcript_events WHERE event_zstd NOT NULL", "session_transcript_cold_archives")


def config_file(config: Config) -> Path:
    named = config.environment.get("POND_CONFIG_FILE")
    return Path(named) if named else xdg_folder(config.environment, "CONFIG") / "pond/config.toml"


def settings(config: Config) -> Table | None:
    """pond's own config. None if it has none, and empty if it is broken, as pond will say."""
    try:
        return tomllib.loads(read_text(config_file(config)))
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        return {}


def store(config: Config) -> str | None:
    """The address of pond's store, unless it is in the default place."""
    named = _table((settings(config) or {}).get("storage")).get("path")
    return config.environment.get("POND_STORAGE_PATH") or (str(named) if named else None)


def enabled(config: Config) -> dict[str, Table]:
    """The adapters that pond syncs, under our names. With no config, we have it read OpenClaw."""
    if (written := settings(config)) is None:
        return {"openclaw": {"path": str(openclaw_folder(config.environment))}}
    listed = _table(written.get("adapters")).items()
    return {ALIASES.get(name, name): each for name, each in listed if _table(each).get("enabled")}


def folders(config: Config, adapter: Table) -> list[str]:
    paths, home = adapter.get("path", []), home_folder(config.environment)
    listed = map(str, paths if isinstance(paths, list) else [paths])
    return [str(home / path[2:]) if path.startswith("~/") else path for path in listed]


def unread(config: Config, harnesses: Iterable[str]) -> list[str]:
    """Name those of the harnesses that have history here, and no adapter that reads it."""
    read = enabled(config)
    return [name for name in harnesses if name not in read and has_history(config, name)]


def has_history(config: Config, harness: str) -> bool:
    roots = HARNESSES[harness].roots.find(config.environment)
    for root in (*roots, *config.archive.extra_roots.get(harness, ())):
        with suppress(OSError):
            if os.access(root, os.F_OK) and next(load_harness(harness).units(root), None):
                return True
    return False


def has_packed_sessions(config: Config) -> bool:
    """Whether OpenClaw has compressed any rows, which no pond has been seen to read."""
    databases = openclaw_folder(config.environment).glob("agents/*/agent/openclaw-agent.sqlite")
    return any(_has_rows(database, rows) for database in databases for rows in _PACKED_ROWS)


def _has_rows(database: Path, source: str) -> bool:
    # Immutable, so that nothing is created or locked beside the host's file.
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    try:
        with closing(apsw.Connection(f"{database.absolute().as_uri()}?immutable=1", flags)) as db:
            return bool(db.execute(f"SELECT 1 FROM {source} LIMIT 1").fetchall())
    except apsw.Error:
        return False


def _table(value: object) -> Table:
    return value if isinstance(value, dict) else {}
