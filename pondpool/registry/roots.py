"""Where harnesses keep their history, by default and by their own variables."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pondpool.files import home_folder, xdg_folder

Environment = Mapping[str, str]

VS_CODES = ("Code", "Code - Insiders", "VSCodium")


class Roots(Struct, frozen=True):
    """Where a harness keeps its history, whether or not the folders exist."""

    variables: tuple[str, ...]
    """The harness's own variables that move it. They are passed on to workers and units."""
    find: Callable[[Environment], list[Path]]


def named_folder(environment: Environment, variable: str) -> Path | None:
    value = environment.get(variable, "").strip()
    if value == "~" or value.startswith("~/"):
        return home_folder(environment) / value[2:]
    return Path(value).absolute() if value else None


def first_of(*places: str) -> Roots:
    """Take the first place that is set. Each is `$VARIABLE` or `~`, with any path below it."""
    split = [place.removeprefix("$").partition("/") for place in places]

    def find(environment: Environment) -> list[Path]:
        for start, _, below in split:
            top = home_folder(environment) if start == "~" else named_folder(environment, start)
            if top:
                return [top / below]
        return []

    return Roots(tuple(start for start, _, _ in split if start != "~"), find)


def all_of(*kinds: Roots) -> Roots:
    """Take the places of each, for a harness with several stores."""
    variables = dict.fromkeys(variable for kind in kinds for variable in kind.variables)
    return Roots(tuple(variables), lambda env: [root for kind in kinds for root in kind.find(env)])


def below_xdg(kind: Literal["CONFIG", "DATA"], below: str) -> Roots:
    return Roots((), lambda environment: [xdg_folder(environment, kind) / below])


def in_apps(*below: str) -> Roots:
    """Look where desktop apps keep their data. A home folder may have come from either system."""

    def find(environment: Environment) -> list[Path]:
        on_macos = home_folder(environment) / "Library/Application Support"
        return [
            top / each for top in (xdg_folder(environment, "CONFIG"), on_macos) for each in below
        ]

    return Roots((), find)


def in_editors(below: str, editors: Sequence[str] = (*VS_CODES, "Cursor")) -> Roots:
    """Look below the `User` folder of VS Code and of its forks."""
    return in_apps(*(f"{editor}/User/{below}" for editor in editors))


def oh_my_pi_roots(environment: Environment) -> list[Path]:
    top = home_folder(environment) / ".omp"
    profiles = sorted(top.glob("profiles/*/agent/sessions")) if os.access(top, os.F_OK) else []
    return [top / "agent/sessions", xdg_folder(environment, "DATA") / "omp/sessions", *profiles]


def openclaw_folder(environment: Environment) -> Path:
    """Find OpenClaw's state folder, as the host itself does."""
    if state := named_folder(environment, "OPENCLAW_STATE_DIR"):
        return state
    home = named_folder(environment, "OPENCLAW_HOME") or home_folder(environment)
    profile = environment.get("OPENCLAW_PROFILE", "").strip()
    if profile and profile.lower() != "default":
        return home / f".openclaw-{profile}"
    current, former = home / ".openclaw", home / ".clawdbot"
    return former if os.access(former, os.F_OK) and not os.access(current, os.F_OK) else current


def claude_code_roots(environment: Environment) -> list[Path]:
    if chosen := named_folder(environment, "CLAUDE_CONFIG_DIR"):
        return [chosen]
    current = home_folder(environment) / ".claude"
    former = xdg_folder(environment, "CONFIG") / "claude"
    return [current, former] if os.access(former, os.F_OK) else [current]


def is_opencode_database(file: str, stem: str = "opencode") -> bool:
    return file == f"{stem}.db" or (file.startswith(f"{stem}-") and file.endswith(".db"))


def opencode_roots(environment: Environment) -> list[Path]:
    folder = xdg_folder(environment, "DATA") / "opencode"
    chosen = environment.get("OPENCODE_DB", "").strip()
    database = folder / chosen
    if chosen in ("", ":memory:") or (database.parent == folder and is_opencode_database(chosen)):
        return [folder]
    return [folder, database]
