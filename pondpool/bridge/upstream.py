"""What a bridge relays to: the service, or failing that a pondpool of its own."""

import json
import os
import socket
import sys

from pondpool import __version__
from pondpool.bridge import sockets

_ANSWER_SECONDS = 3.0


def dial_service(flags: dict[str, object]) -> tuple[socket.socket, str] | None:
    """Return a connection and its socket's path.

    A service accepts only if these surroundings lead to the very settings that it runs on.
    """
    try:
        folder = os.getcwd()  # noqa: PTH109
    except OSError:
        return None
    opening = {
        "format": sockets.FORMAT,
        "want": "mcp",
        "version": __version__,
        "folder": folder,
        "flags": flags,
        "environ": dict(os.environ),
    }
    for path in sockets.listed(sockets.run_folder(), "serve"):
        if peer := sockets.connect(path, _ANSWER_SECONDS):
            if sockets.ask(peer, json.dumps(opening)) == b'{"accepted":true}\n':
                return peer, path
            peer.close()
    return None


def is_frozen(path: str, seconds: float) -> bool:
    """A service hangs up at once on a peer that wants nothing, however long its calls take."""
    if peer := sockets.connect(path, seconds):
        with peer:
            try:
                peer.sendall(b"{}\n")
                peer.recv(1)
            except OSError as error:
                return isinstance(error, TimeoutError)
    return False


def start_own(arguments: list[str]) -> socket.socket:
    """Run the full command as a child, which ends when its socket does."""
    ours, theirs = socket.socketpair()
    with theirs:
        os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", "-m", "pondpool", *arguments],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), fd) for fd in (0, 1)],
        )
    return ours
