"""Put a session where its client finds it, and start that client."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.engine.upkeep.drafts import new_file
from pondpool.files import private_folder
from pondpool.harnesses.base import Export
from pondpool.harnesses.writers import NewFile

_IMPORT_SECONDS = 180


def require(program: str, otherwise: str = "") -> None:
    if shutil.which(program) is None:
        raise RecallError("unavailable", f"{program} is not on PATH; install it{otherwise}")


def deliver(config: Config, written: NewFile | Export, folder: Path) -> None:
    if isinstance(written, NewFile):
        private_folder(written.path.parent)
        with new_file(config.places, written.path) as file:
            file.write(written.data)
        return
    with TemporaryDirectory(prefix="pondpool-") as scratch:
        (path := Path(scratch, "session.json")).write_bytes(written.data)
        load([*written.command, str(path)], folder)


def load(command: Sequence[str], folder: Path) -> None:
    """Have a client import a file. It files the session under the project that it is run in."""
    require(command[0])
    shown = shlex.join(command[:-1])
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=_environment(folder),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_IMPORT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RecallError("unavailable", f"`{shown}` hung; run this again") from None
    if done.returncode:
        said = done.stdout.decode(errors="replace").strip()[-2000:]
        raise RecallError("unavailable", f"`{shown}` failed:\n{said}")


def become(command: Sequence[str], folder: Path) -> NoReturn:
    """Replace this process, so that the client has the terminal, the signals and the exit code."""
    program = Path(shutil.which(command[0]) or command[0]).absolute()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and so would the client
        signal.signal(number, signal.SIG_DFL)
    sys.stderr.flush()
    os.chdir(folder)
    os.execve(program, list(command), _environment(folder))


def _environment(folder: Path) -> dict[str, str]:
    return {**os.environ, "PWD": str(folder)}
