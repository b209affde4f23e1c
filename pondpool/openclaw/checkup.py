"""What `pondpool doctor` finds in a host's settings. It reads files, and starts nothing."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from pondpool import __version__
from pondpool.config import ConfigError
from pondpool.openclaw import PLUGIN_ID, host_config, wiring
from pondpool.openclaw.host_config import Table, at, list_at, spell, table_at
from pondpool.registry.roots import openclaw_folder

_INSTALL = "pondpool install openclaw"


class Fault(NamedTuple):
    """Something amiss in the host's settings, and the command that mends it."""

    problem: str
    fix: str
    fatal: bool = True
    """False for advice."""


def faults(environ: Mapping[str, str]) -> list[Fault] | None:
    """None where there is no OpenClaw config."""
    path = host_config.config_file(environ)
    if not path.exists():
        return None
    try:
        config = host_config.read(path)
    except ConfigError as error:
        return [Fault(str(error), "openclaw config validate")]
    state = openclaw_folder(environ)
    if not is_installed(config, state, PLUGIN_ID):
        return [Fault("OpenClaw does not have the pondpool plugin.", _INSTALL, fatal=False)]
    return [*_plugin_faults(config, state), *_policy_faults(config)]


def is_installed(config: Table, state: Path, plugin: str) -> bool:
    # Newer hosts leave `{"enabled": false}` behind when they uninstall a plugin.
    entry = table_at(config, "plugins", "entries", plugin)
    return entry not in ({}, {"enabled": False}) or (state / "extensions" / plugin).is_dir()


def clashes_with_pond(config: Table, state: Path) -> bool:
    disabled = at(config, *wiring.POND_ENTRY, "enabled") is False
    return is_installed(config, state, "pond") and not disabled


def _plugin_faults(config: Table, state: Path) -> Iterator[Fault]:
    allowed = list_at(config, "plugins", "allow")
    if (
        at(config, *wiring.ENTRY, "enabled") is False
        or PLUGIN_ID in list_at(config, "plugins", "deny")
        or (allowed and PLUGIN_ID not in allowed)
    ):
        fix = f"{_INSTALL}, and check that plugins.deny does not name it"
        yield Fault("OpenClaw has the pondpool plugin disabled.", fix)
    if clashes_with_pond(config, state):
        yield Fault("pond's own plugin is enabled, and its tools have the same names.", _INSTALL)
    command = str(at(config, *wiring.ENTRY, "config", "command") or "pondpool")
    if not Path(command).is_absolute():
        yield Fault(f"The plugin counts on the gateway to find {command}.", _INSTALL, fatal=False)
    elif not (Path(command).is_file() and os.access(command, os.X_OK)):
        yield Fault(f"The plugin starts {command}, which is no program.", _INSTALL)
    if (version := _installed_version(state)) not in (None, __version__):
        yield Fault(f"The plugin is version {version}, but pondpool is {__version__}.", _INSTALL)


def _policy_faults(config: Table) -> Iterator[Fault]:
    yield from (Fault(*obstacle, fatal=False) for obstacle in wiring.obstacles(config))
    for place, value in wiring.allow_list_changes(config).items():
        fix = shlex.join(["openclaw", "config", "set", spell(place), json.dumps(value)])
        problem = f"{spell(place)} lacks {PLUGIN_ID}, which hides its tools."
        yield Fault(problem, fix, fatal=len(place) == 2)  # a narrower list may be meant
    for place in wiring.hook_changes(config):
        fix = f"openclaw config set {spell(place)} true"
        yield Fault("Atoms are enabled, but the plugin is not told when a turn ends.", fix)
    if wiring.shares_direct_chats(config) and table_at(config, "channels"):
        yield Fault(wiring.SHARED_DIRECT_CHATS, wiring.SEPARATE_DIRECT_CHATS, fatal=False)


def _installed_version(state: Path) -> object:
    try:
        package = json.loads((state / "extensions" / PLUGIN_ID / "package.json").read_bytes())
    except (OSError, ValueError):
        return None
    return at(package, "version")
