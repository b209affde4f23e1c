"""The private socket, on which commands ask how things are or for a link, and bridges speak MCP."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from pondpool import __version__
from pondpool.bridge import sockets
from pondpool.config import Config, ConfigError, load_config
from pondpool.config.settings import Log, Serve
from pondpool.contract.scope import Scope
from pondpool.files import private_folder, xdg_folder
from pondpool.policy.scope import Flags
from pondpool.service.app import Client, Recall
from pondpool.service.status import Link, Running, run_folder

logger = logging.getLogger(__name__)

_OPENING_SECONDS = 10.0
_MAX_OPENING_BYTES = 4 << 20
# These differ between a login shell and a service manager, and change no answer.
_INCIDENTAL = {"PATH", "LANG", "LC_ALL", "TMPDIR", "USER", "LOGNAME", "RUST_LOG", "PYTHONPATH"}


@contextmanager
def open_control_socket(config: Config, kind: str) -> Iterator[list[trio.SocketListener]]:
    """Call this before any thread starts: a long path makes it change directory for a moment."""
    folder = run_folder(config)
    try:
        private_folder(Path(folder))
        for path in sockets.listed(folder):
            if peer := sockets.connect(path, 0):  # which clears away those of killed pondpools
                peer.close()
        listener, path = sockets.listen(folder, kind)
    except OSError as error:
        logger.warning("no socket in %s (%s): `status` will not see this pondpool", folder, error)
        yield []
        return
    try:
        with trio.socket.from_stdlib_socket(listener) as adopted:
            yield [trio.SocketListener(adopted)]
    finally:
        Path(path).unlink(missing_ok=True)


async def serve_peer(
    recall: Recall,
    describe: Callable[[], Running],
    link: Callable[[str | None, Scope], str | None],
    bridge_until: trio.Event | None,
    stream: trio.SocketStream,
) -> None:
    """Answer one peer. Without `bridge_until`, no bridge is taken on."""
    with suppress(trio.BrokenResourceError):
        match await _read_opening(stream):
            case {"format": sockets.FORMAT, "want": "status"}:
                await stream.send_all(msgspec.json.encode(describe()) + b"\n")
            case {"format": sockets.FORMAT, "want": "link", "token": token, "within": within}:
                try:
                    offer = Link(link(token, msgspec.convert(within, Scope)))
                except (ConfigError, msgspec.ValidationError) as error:
                    offer = Link(None, str(error))
                await stream.send_all(msgspec.json.encode(offer) + b"\n")
            case {"format": sockets.FORMAT, "want": "mcp", **opening} if bridge_until is not None:
                client = _admit(recall.config, opening)
                await stream.send_all(msgspec.json.encode({"accepted": bool(client)}) + b"\n")
                if client:
                    from pondpool.service.mcp import Connection  # only `serve` has the SDK so early

                    connection = Connection(recall, client, stream, stream, stream.socket.fileno())
                    with recall.metrics.connections.labels("bridge").track_inprogress():
                        await connection.serve(bridge_until)


async def _read_opening(stream: trio.SocketStream) -> Any:
    line = b""
    with trio.move_on_after(_OPENING_SECONDS), suppress(ValueError, RecursionError):
        async for data in stream:
            line += data
            if line.endswith(b"\n") or len(line) > _MAX_OPENING_BYTES:
                return json.loads(line)
    return None


def _admit(config: Config, opening: Mapping[Any, Any]) -> Client | None:
    """Take a bridge on only where it would, on its own, have answered just as we do."""
    try:
        folder = opening["folder"]
        folder.encode()
        scope = msgspec.convert(opening["flags"], Flags).scope(folder)
        theirs = load_config(environ=opening["environ"])
    except (ConfigError, msgspec.ValidationError, UnicodeError, KeyError):
        return None  # the full command says what is wrong
    ours, wanted = _what_answers_depend_on(config), _what_answers_depend_on(theirs)
    differing = [key for key in ours | wanted if ours.get(key) != wanted.get(key)]
    differing += ["version"] * (opening.get("version") != __version__)
    if differing:
        logger.info("a `pondpool mcp` runs on its own, as it differs in %s", ", ".join(differing))
        return None
    return Client(name=f"bridge-{os.urandom(4).hex()}", scope=scope, folder=folder)


def _what_answers_depend_on(config: Config) -> dict[str, object]:
    environment = config.environment
    variables = {
        name: value
        for name, value in environment.items()
        if name not in _INCIDENTAL and not name.startswith("XDG_")
    }
    for kind in ("DATA", "CONFIG"):
        variables[f"XDG_{kind}_HOME"] = str(xdg_folder(environment, kind))
    bare = replace(
        config, serve=Serve(), log=Log(), metrics_port=None, command=None, environment={}, cloud={}
    )
    return {**msgspec.structs.asdict(bare), **variables}
