"""Run a host's own program, which may hang."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from pondpool.cli.common import echo
from pondpool.cli.hosts.plan import failure

SILENT_SECONDS = (60.0, 150.0)
"""How long each try may print nothing. The second allows for a machine that is merely slow."""
_MOST_SECONDS = 600


def run(arguments: Sequence[str]) -> str:
    """Run a command that is safe to repeat, and return what it printed."""
    shown = shlex.join(arguments)
    for patience in SILENT_SECONDS:
        echo(f"Running: {shown}", err=True)
        code, said = attempt(arguments, patience)
        if code == 0:
            return said
        if code is not None:
            raise failure(
                f"`{shown}` failed:\n{said.strip()[-3000:]}\nMend that, and run this again."
            )
        echo(f"It was ended, after {patience:g} s with no sign of progress.", err=True)
    raise failure(f"`{shown}` hung twice; try it by hand, and then run this again")


def attempt(arguments: Sequence[str], patience: float = 60) -> tuple[int | None, str]:
    """Give a command's exit code, or None if it hung, and what it printed."""
    # A file, since a child that outlives the command would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise failure(f"{arguments[0]} is not on PATH; add it, and run this again") from None
        try:
            code = _wait(process, output, patience)
        finally:
            if process.returncode is None:  # Ctrl-C does not reach another group either
                _end_group(process)
        output.seek(0)
        return code, output.read().decode(errors="replace")


def _wait(process: subprocess.Popen[bytes], output: IO[bytes], patience: float) -> int | None:
    began = heard = time.monotonic()
    size = 0
    while (now := time.monotonic()) < min(heard + patience, began + _MOST_SECONDS):
        with suppress(subprocess.TimeoutExpired):
            return process.wait(min(1, patience))
        if size != (size := os.fstat(output.fileno()).st_size):
            heard = now
    return None


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """TERM first, so that it can let go of its locks for the next try."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
