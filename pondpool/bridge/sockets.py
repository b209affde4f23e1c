"""Where running pondpools can be found: a private Unix socket each, in the state folder.

A peer opens with one line of JSON that says what it wants, and gets one line back.
"""

# Importing pathlib would take a good part of a bridge's start.
# ruff: noqa: PTH101, PTH104, PTH108, PTH111, PTH116, PTH117, PTH118, PTH119, PTH120, PTH208

import os
import socket
from collections.abc import Callable
from contextlib import suppress

FORMAT = 1
_MAX_PATH_BYTES = 100


def run_folder() -> str:
    """`Places.find(os.environ).state / "run"`, without the cost of importing that."""
    if own := os.environ.get("PONDPOOL_HOME"):
        return os.path.join(os.path.expanduser(own), "state", "run")
    state = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = os.path.join(os.environ.get("HOME") or os.path.expanduser("~"), ".local", "state")
    return os.path.join(state, "pondpool", "run")


def listed(folder: str, kind: str = "") -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    wanted = [name for name in names if name.startswith(kind) and name.endswith(".sock")]
    return [os.path.join(folder, name) for name in wanted]


def listen(folder: str, kind: str) -> tuple[socket.socket, str]:
    stem = os.path.join(folder, f"{kind}-{os.getpid()}-{os.urandom(3).hex()}")
    listener = socket.socket(socket.AF_UNIX)
    try:
        _at(stem, listener.bind)
        os.chmod(stem, 0o600)
        listener.listen(128)
        os.rename(stem, f"{stem}.sock")  # only now, or a peer would take it for a dead one's
    except OSError:
        listener.close()
        raise
    return listener, f"{stem}.sock"


def owner(path: str) -> tuple[str, int]:
    """The kind and the pid of the pondpool that listens there."""
    kind, pid, _ = os.path.basename(path).split("-")
    return kind, int(pid)


def connect(path: str, seconds: float) -> socket.socket | None:
    """None if no pondpool of this user is there. A socket that a killed one left is removed."""
    peer = socket.socket(socket.AF_UNIX)
    peer.settimeout(seconds)
    try:
        if os.stat(path).st_uid == os.getuid():
            _at(path, peer.connect)
            return peer
    except ConnectionRefusedError:
        with suppress(OSError):
            os.unlink(path)
    except OSError:
        pass
    peer.close()
    return None


def ask(peer: socket.socket, opening: str) -> bytes:
    """The answer to an opening line; empty if there is none in time."""
    try:
        peer.sendall(opening.encode() + b"\n")
        with peer.makefile("rb") as lines:  # nothing follows until we speak again
            return lines.readline()
    except OSError:
        return b""


def _at(path: str, action: Callable[[str], None]) -> None:
    """A socket's address is short, so a long path is reached from inside its folder."""
    if len(os.fsencode(path)) <= _MAX_PATH_BYTES:
        return action(path)
    here = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        os.chdir(os.path.dirname(path))
        return action(os.path.basename(path))
    finally:
        os.fchdir(here)
        os.close(here)
