"""`pondpool serve` under the user's service manager."""

import os
import shlex
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from pondpool.cli.hosts.plan import Plan, Step, own_program, run, write_text
from pondpool.config import Config
from pondpool.service.units import unit


def install(config: Config) -> Plan:
    wanted = unit(own_program(config), os.environ)
    write = Step(
        f"Write {wanted.path}:\n{wanted.text.rstrip()}",
        lambda: write_text(wanted.path, wanted.text),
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
