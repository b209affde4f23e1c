"""The pond on this machine: its program, its files, and what it cannot read."""

import os
import re
import shutil
import subprocess
import tomllib
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pondpool.config import Config, ConfigError
from pondpool.files import read_text, xdg_folder
from pondpool.registry.roots import openclaw_folder

_INSTALL = "`cargo install pond-db --version 0.17.2 --locked` (which needs protoc)"
_PROBE_SECONDS = 20
_READS_DATABASES = (0, 17, 2)
_LAST_KNOWN_BLIND_TO_ZSTD = (0, 19, 4)
_WAY_OUT = (
    'run `pondpool import pond` and set pond.mode = "builtin": the built-in archive reads them, '
    "and keeps what only pond still holds"
)


class Binary(NamedTuple):
    """A pond program, and its version."""

    path: Path
    version: tuple[int, ...]

    def __str__(self) -> str:
        return f"pond {'.'.join(map(str, self.version))}"


def find(config: Config) -> Path | None:
    try:
        return locate(config).path
    except ConfigError:
        return None


def locate(config: Config, otherwise: str = 'set pond.mode = "builtin"') -> Binary:
    given = config.pond.binary_path
    search_path = config.environment.get("PATH", os.defpath)
    found = shutil.which(given.expanduser() if given else "pond", path=search_path)
    if found is None:
        fault = f"pond.binary_path is {given}, which is no program" if given else "no pond on PATH"
        raise ConfigError(f"{fault}; install it with {_INSTALL}, or {otherwise}")
    path = Path(found).absolute()
    version = _version(path, path.stat().st_mtime_ns, search_path)
    if version is None:
        raise ConfigError(
            f"{path} is not the pond that stores agent sessions; install that with {_INSTALL}, "
            "and name it in pond.binary_path"
        )
    return Binary(path, version)


@cache
def _version(path: Path, _modified: int, search_path: str) -> tuple[int, ...] | None:
    def output(*arguments: str) -> str:
        return subprocess.run(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={"PATH": search_path},
            encoding="utf-8",
            errors="replace",
            timeout=_PROBE_SECONDS,
        ).stdout

    try:
        numbers = re.match(r"pond (\d+)\.(\d+)\.(\d+)", output("--version"))
        # Other programs share the name.
        if numbers and "--with-sync" in output("serve", "--help"):
            return tuple(map(int, numbers.groups()))
    except (OSError, subprocess.TimeoutExpired):
        pass
    return None


def environment(config: Config) -> dict[str, str]:
    """What pond runs with. It knows of no OpenClaw profile, so it is told the folder."""
    return config.environment | {"OPENCLAW_STATE_DIR": str(openclaw_folder(config.environment))}


def config_file(config: Config) -> Path:
    named = config.environment.get("POND_CONFIG_FILE")
    return (
        Path(named) if named else xdg_folder(config.environment, "CONFIG") / "pond" / "config.toml"
    )


def state_folder(config: Config) -> Path:
    return xdg_folder(config.environment, "STATE") / "pond"


def bootstrap_arguments(config: Config) -> list[str]:
    """`--bootstrap` rewrites a config that names no adapter, so such a one is spared it."""
    return [] if _lacks_adapters(config) else ["--bootstrap", "openclaw"]


def warnings(config: Config) -> list[str]:
    """What keeps a managed pond from seeing this user's history, each with its way out."""
    binary = locate(config)
    found = []
    if _lacks_adapters(config):
        found.append(
            f"{config_file(config)} enables no adapter; run `pond adapters enable openclaw`"
        )
    databases = sorted(
        openclaw_folder(config.environment).glob("agents/*/agent/openclaw-agent.sqlite")
    )
    if binary.version < _READS_DATABASES:
        if unread := [path for path in databases if _has_rows(path, "session_windows")]:
            found.append(f"{binary} cannot read the sessions in {unread[0]}; {_WAY_OUT}")
    elif binary.version <= _LAST_KNOWN_BLIND_TO_ZSTD:
        hidden = (
            "transcript_events WHERE event_zstd IS NOT NULL",
            "session_transcript_cold_archives",
        )
        if unread := [path for path in databases if any(_has_rows(path, rows) for rows in hidden)]:
            found.append(f"{binary} cannot read the compressed sessions in {unread[0]}; {_WAY_OUT}")
    return found


def _has_rows(database: Path, source: str) -> bool:
    import apsw  # here, as most commands never get this far

    # Immutable, so that nothing is created or locked beside the host's file.
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    try:
        with closing(apsw.Connection(f"{database.absolute().as_uri()}?immutable=1", flags)) as db:
            return bool(db.execute(f"SELECT 1 FROM {source} LIMIT 1").fetchall())
    except apsw.Error:
        return False


def _lacks_adapters(config: Config) -> bool:
    try:
        return not tomllib.loads(read_text(config_file(config))).get("adapters")
    except FileNotFoundError:
        return False
    except (OSError, ValueError):
        return True  # pond will say what is wrong with it
