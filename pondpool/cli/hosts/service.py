"""The systemd or launchd user unit that keeps `pondpool serve` running."""

import os
import plistlib
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from pondpool.cli.hosts.plan import Plan, Step, own_program, rewrite, run
from pondpool.config import Config, ConfigError, load_config
from pondpool.files import home_folder, xdg_folder
from pondpool.registry import VARIABLES

LABEL = "dev.pondpool.serve"

# A user's manager can rarely make mount namespaces, so these are the guards that need none.
_SYSTEMD = """\
[Unit]
Description=pondpool: recall of past agent sessions

[Service]
Type=notify
ExecStart={command} serve
ExecReload=kill -HUP $MAINPID
{environment}
Restart=on-failure
RestartSec=2
WatchdogSec=60
TimeoutStopSec=45
KillMode=mixed
UMask=0077
NoNewPrivileges=yes
LockPersonality=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
RestrictNamespaces=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

[Install]
WantedBy=default.target
"""

# What locates the archive, the harnesses and pond. Secrets stay out of a unit.
_CARRIED = re.compile("|".join(["PATH|TZ|XDG_(CONFIG|DATA|STATE|CACHE)_HOME", *VARIABLES]))


class Unit(Struct, frozen=True):
    """A unit's file, and the commands that start and stop it."""

    path: Path
    text: str
    start: tuple[list[str], ...]
    stop: tuple[list[str], ...]


def install(config: Config) -> Plan:
    wanted = unit(own_program(config), os.environ)
    write = Step(
        f"Write {wanted.path}:\n{wanted.text.rstrip()}",
        lambda: rewrite(wanted.path, wanted.text),
    )
    return Plan([write, *_runs(wanted.start)], "Done. `pondpool status` shows the service.")


def uninstall() -> Plan:
    present = unit(Path("pondpool"), os.environ)
    if not present.path.exists():
        return Plan([], "The service is not installed.")
    remove = Step(f"Remove {present.path}", present.path.unlink)
    return Plan([*_runs(present.stop), remove], "Done. The archive stays.")


def _runs(commands: Iterable[Sequence[str]]) -> list[Step]:
    return [Step(f"Run: {shlex.join(each)}", partial(run, each)) for each in commands]


def unit(command: Path, environ: Mapping[str, str]) -> Unit:
    config = load_config(environ=environ)
    variables = {key: value for key, value in config.environment.items() if _CARRIED.fullmatch(key)}
    if environ.get("PONDPOOL_HOME"):
        variables["PONDPOOL_HOME"] = str(config.places.config_file.parent)
    for text in (str(command), *variables.values()):
        if not text.isprintable():
            raise ConfigError(f"a unit cannot hold {text!r}; use a path of printable characters")
    if sys.platform == "darwin":
        return launchd_unit(command, variables, home_folder(environ))
    return systemd_unit(command, variables, xdg_folder(environ, "CONFIG"))


def systemd_unit(command: Path, variables: Mapping[str, str], config_home: Path) -> Unit:
    lines = (f"Environment={_quoted(f'{key}={value}')}" for key, value in sorted(variables.items()))
    systemctl = ["systemctl", "--user"]
    return Unit(
        config_home / "systemd" / "user" / "pondpool.service",
        _SYSTEMD.format(command=_quoted(str(command)), environment="\n".join(lines)),
        start=(
            [*systemctl, "daemon-reload"],
            [*systemctl, "enable", "pondpool.service"],
            [*systemctl, "restart", "pondpool.service"],
        ),
        stop=([*systemctl, "disable", "--now", "pondpool.service"],),
    )


def launchd_unit(command: Path, variables: Mapping[str, str], home: Path) -> Unit:
    path = home / "Library" / "LaunchAgents" / f"{LABEL}.plist"
    job = {
        "Label": LABEL,
        "ProgramArguments": [str(command), "serve"],
        "EnvironmentVariables": dict(variables),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": 45,
        "Umask": 0o077,
        "StandardErrorPath": str(home / "Library" / "Logs" / "pondpool.log"),
    }
    domain = f"gui/{os.getuid()}"
    return Unit(
        path,
        plistlib.dumps(job).decode(),
        start=(["launchctl", "bootstrap", domain, str(path)],),
        stop=(["launchctl", "bootout", f"{domain}/{LABEL}"],),
    )


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
