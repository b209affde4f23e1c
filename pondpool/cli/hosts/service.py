"""The systemd or launchd user unit that keeps `pondpool serve` running."""

import os
import plistlib
import re
import shlex
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from pondpool.cli.hosts.plan import Plan, Step, failure, own_program, rewrite
from pondpool.cli.hosts.programs import attempt, run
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
EnvironmentFile=-%E/pondpool/pond.env
Restart=on-failure
RestartSec=2
WatchdogSec=60
TimeoutStopSec={exit_seconds}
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
_CARRIED = re.compile(
    "|".join([r"PATH|TZ|XDG_(CONFIG|DATA|STATE|CACHE)_HOME|POND_\w+", *VARIABLES])
)
_SECRET = re.compile(r"POND_\w*(CREDS|KEY|SECRET|TOKEN|PASSWORD)\w*")
_EXIT_SECONDS = 45
_SYSTEMD_STOP = ("systemctl", "--user", "disable", "--now", "pondpool.service")


class Unit(Struct, frozen=True):
    """A unit's file, and the commands that start it."""

    path: Path
    text: str
    start: tuple[list[str], ...]


def install(config: Config) -> Plan:
    wanted = unit(own_program(config), os.environ)
    write = Step(
        f"Write {wanted.path}:\n{wanted.text.rstrip()}",
        lambda: rewrite(wanted.path, wanted.text),
    )
    outcome = "Done. `pondpool status` shows the service."
    if sys.platform == "darwin":
        steps, home_of_secrets = [write, _unload(), *_runs(wanted.start)], "pond's own config"
    else:
        steps = [write, *_runs(wanted.start)]
        home_of_secrets = f"{xdg_folder(os.environ, 'CONFIG')}/pondpool/pond.env, as NAME=value"
        outcome += "\nTo keep it running after you log out: loginctl enable-linger"
    left_out = ", ".join(sorted(_secrets(config.environment)))
    warning = f"A unit is no place for secrets. Put {left_out} in {home_of_secrets}."
    return Plan(steps, outcome, [warning] if left_out else [])


def uninstall() -> Plan:
    present = unit(Path("pondpool"), os.environ)
    if not present.path.exists():
        return Plan([], "The service is not installed.")
    remove = Step(f"Remove {present.path}", present.path.unlink)
    stop = [_unload()] if sys.platform == "darwin" else _runs([_SYSTEMD_STOP])
    return Plan([*stop, remove], "Done. The archive stays.")


def _unload() -> Step:
    """launchd refuses to load a job twice, and `bootout` returns before the job is gone."""
    target = f"gui/{os.getuid()}/{LABEL}"

    def is_loaded() -> bool:
        return attempt(["launchctl", "print", target])[0] == 0

    def unload() -> None:
        if is_loaded():
            attempt(["launchctl", "bootout", target])
        deadline = time.monotonic() + _EXIT_SECONDS + 5
        while is_loaded():
            if time.monotonic() > deadline:
                raise failure(f"the service does not stop; try `launchctl bootout {target}`")
            time.sleep(0.2)

    return Step(f"If it is loaded, run: launchctl bootout {target}", unload)


def _secrets(environment: Mapping[str, str]) -> set[str]:
    """Name pond's variables that hold a credential, as one in an address is."""
    return {
        name
        for name, value in environment.items()
        if _SECRET.fullmatch(name) or (name.startswith("POND_") and re.search("://[^/]*@", value))
    }


def _runs(commands: Iterable[Sequence[str]]) -> list[Step]:
    return [Step(f"Run: {shlex.join(each)}", partial(run, each)) for each in commands]


def unit(command: Path, environ: Mapping[str, str]) -> Unit:
    config = load_config(environ=environ)
    variables = {key: value for key, value in config.environment.items() if _CARRIED.fullmatch(key)}
    for name in _secrets(variables):
        del variables[name]
    if "POND_CONFIG_FILE" in variables:  # a service starts in another folder
        variables["POND_CONFIG_FILE"] = str(Path(variables["POND_CONFIG_FILE"]).absolute())
    if mode := environ.get("PONDPOOL_POND_MODE"):
        variables["PONDPOOL_POND_MODE"] = mode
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
        _SYSTEMD.format(
            command=_quoted(str(command)), environment="\n".join(lines), exit_seconds=_EXIT_SECONDS
        ),
        start=(
            [*systemctl, "daemon-reload"],
            [*systemctl, "enable", "pondpool.service"],
            [*systemctl, "restart", "pondpool.service"],
        ),
    )


def launchd_unit(command: Path, variables: Mapping[str, str], home: Path) -> Unit:
    path = home / "Library" / "LaunchAgents" / f"{LABEL}.plist"
    job = {
        "Label": LABEL,
        "ProgramArguments": [str(command), "serve"],
        "EnvironmentVariables": dict(variables),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": _EXIT_SECONDS,
        "Umask": 0o077,
        "StandardErrorPath": str(home / "Library" / "Logs" / "pondpool.log"),
    }
    domain = f"gui/{os.getuid()}"
    return Unit(
        path,
        plistlib.dumps(job).decode(),
        start=(["launchctl", "bootstrap", domain, str(path)],),
    )


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
