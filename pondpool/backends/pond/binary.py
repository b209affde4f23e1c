"""The pond on this machine: its program, and what it runs with."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pondpool.backends.pond import adapters
from pondpool.config import Config, ConfigError
from pondpool.files import xdg_folder
from pondpool.registry.roots import openclaw_folder

TESTED_VERSION = "0.20.2"

_INSTALL = "`brew install tenequm/tap/pond` or `cargo binstall pond-db` (see docs/pond.md)"
_PROBE_SECONDS = 20
_CLOUD_VARIABLES = {
    "s3": ("AWS_",),
    "gs": ("GOOGLE_", "SERVICE_ACCOUNT"),
    "az": ("AZURE_", "IDENTITY_", "MSI_"),
}
_NETWORK_VARIABLES = ("SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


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
    folder = {"OPENCLAW_STATE_DIR": str(openclaw_folder(config.environment))}
    return config.environment | _cloud_variables(config) | folder


def _cloud_variables(config: Config) -> dict[str, str]:
    """pond gets the credentials of the cloud that its store is in, and of no other."""
    scheme = re.split(r"\+|://", adapters.store(config) or "")[0]
    if scheme not in _CLOUD_VARIABLES:
        return {}
    starts = _CLOUD_VARIABLES[scheme] + _NETWORK_VARIABLES
    return {name: value for name, value in config.cloud.items() if name.upper().startswith(starts)}


def state_folder(config: Config) -> Path:
    return xdg_folder(config.environment, "STATE") / "pond"


def bootstrap_arguments(config: Config) -> list[str]:
    """`--bootstrap` rewrites a config that names no adapter, so such a one is spared it."""
    written = adapters.settings(config)
    return ["--bootstrap", "openclaw"] if written is None or written.get("adapters") else []
