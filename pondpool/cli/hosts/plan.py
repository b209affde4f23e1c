"""A change to a host: shown whole first, and made only with consent."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from pondpool.cli.common import echo, for_terminal
from pondpool.config import Config
from pondpool.files import write_atomically

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


class Step(NamedTuple):
    """One change, as it is shown to the user and as it is made."""

    description: str
    take: Callable[[], object]
    offer: str | None = None
    """The name by which the user can leave it out."""


class Plan(NamedTuple):
    """All that an install or an uninstall would do."""

    steps: Sequence[Step]
    outcome: str
    """Said at the end, or alone where there is nothing to do."""
    warnings: Sequence[str] = ()


def carry_out(plan: Plan, *, yes: bool) -> None:
    for number, step in enumerate(plan.steps, 1):
        optional = f"\n(--without {step.offer} leaves this out.)" if step.offer else ""
        echo(f"{number}. {step.description}{optional}".replace("\n", "\n   ") + "\n")
    for warning in plan.warnings:
        echo(f"Warning: {warning}\n")
    if plan.steps and not yes and not _agreed():
        raise failure("nothing was changed; answer y, or pass --yes")
    for number, step in enumerate(plan.steps, 1):
        if len(plan.steps) > 1:
            echo(f"Step {number} of {len(plan.steps)}", err=True)
        step.take()
    echo(plan.outcome)


def failure(message: str) -> click.ClickException:
    return click.ClickException(for_terminal(message))


def own_program(config: Config) -> Path:
    """Absolute, as hosts have another PATH. A link stays a link, so that it survives upgrades."""
    folders = (sysconfig.get_path("scripts"), sysconfig.get_path("scripts", f"{os.name}_user"))
    found = [sys.argv[0], *(f"{folder}/pondpool" for folder in folders)]
    if config.command:
        found = [shutil.which(config.command) or config.command]
    for path in (Path(each).expanduser().absolute() for each in found):
        if path.is_file() and os.access(path, os.X_OK) and path.suffix != ".py":
            return path
    raise failure("cannot find the pondpool program; set `command` in config.toml to its path")


def own_variables() -> dict[str, str]:
    """What a host must pass on for its pondpool to use the archive that this one does."""
    home = os.environ.get("PONDPOOL_HOME")
    return {"PONDPOOL_HOME": str(Path(home).expanduser().absolute())} if home else {}


def rewrite(path: Path, text: str) -> None:
    """Replace a host's file, through a link, and with the mode that it had."""
    path = path.resolve()
    mode = path.stat().st_mode if path.exists() else 0o600
    write_atomically(path, text.encode(errors="backslashreplace"), mode=mode)


def _agreed() -> bool:
    try:
        return click.confirm("Go ahead?")
    except click.Abort:
        return False
