"""The private socket, on which `status` and `top` ask how things are and bridges speak MCP."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import trio
from msgspec.structs import replace

from pondpool import __version__
from pondpool.bridge import sockets
from pondpool.config import Config, ConfigError, load_config
from pondpool.config.places import private_folder
from pondpool.config.serving import Log, Serve
from pondpool.service.app import Client
from pondpool.service.connection import Connection
from pondpool.service.options import Flags
from pondpool.service.status import Running, Worker, run_folder
from pondpool.service.usage import Usage, usage_of

if TYPE_CHECKING:
    from pondpool.service.lifecycle import Service

logger = logging.getLogger(__name__)

_OPENING_SECONDS = 10.0
_MAX_OPENING_BYTES = 4 << 20
# These differ between a login shell and a service manager, and change no answer.
_INCIDENTAL = {"PATH", "LANG", "LC_ALL", "TMPDIR", "USER", "LOGNAME", "RUST_LOG", "PYTHONPATH"}
_XDG_DEFAULTS = {"XDG_DATA_HOME": ".local/share", "XDG_CONFIG_HOME": ".config"}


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


async def serve_peer(service: "Service", stream: trio.SocketStream) -> None:
    with suppress(trio.BrokenResourceError):
        match await _read_opening(stream):
            case {"format": sockets.FORMAT, "want": "status"}:
                await stream.send_all(msgspec.json.encode(_describe(service)) + b"\n")
            case {"format": sockets.FORMAT, "want": "mcp", **opening} if service.kind == "serve":
                client = _admit(service.recall.config, opening)
                await stream.send_all(msgspec.json.encode({"accepted": bool(client)}) + b"\n")
                if client:
                    await _serve_bridge(service, client, stream)


async def _serve_bridge(service: "Service", client: Client, stream: trio.SocketStream) -> None:
    with service.recall.metrics.connections.labels("bridge").track_inprogress():
        connection = Connection(service.recall, client, stream, stream, stream.socket.fileno())
        await connection.serve(service.stopping)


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
    for name, default in _XDG_DEFAULTS.items():
        variables[name] = str(
            Path(environment.get(name) or Path(variables.get("HOME", ""), default))
        )
    bare = replace(
        config, serve=Serve(), log=Log(), metrics_port=None, command=None, environment={}
    )
    return {**msgspec.structs.asdict(bare), **variables}


def _describe(service: "Service") -> Running:
    recall = service.recall
    roles = recall.pool.snapshot()
    own = usage_of(os.getpid()) or Usage(0, 0)
    workers = tuple(
        Worker(
            role.role,
            each.slot,
            each.state,
            each.pid,
            each.calls,
            each.answered,
            *(usage_of(each.pid) or (None, None)),
        )
        for role in roles
        for each in role.workers
    )
    faults = [f"{role.role} does not start: {role.last_error}" for role in roles if role.last_error]
    if recall.autosync.error:
        faults.append(f"sync fails: {recall.autosync.error}")
    if (holder := recall.autosync.blocked_by) and holder.is_stopped:
        faults.append(holder.complaint)
    if service.reload_error:
        faults.append(f"the last reload was refused: {service.reload_error}")
    totals = recall.metrics.totals
    return Running(
        kind=service.kind,
        pid=os.getpid(),
        version=__version__,
        backend=recall.choice.mode,
        url=service.url,
        uptime_seconds=trio.current_time() - service.started,
        rss_bytes=own.rss_bytes,
        cpu_seconds=own.cpu_seconds,
        bridges=totals("pondpool_connections", "front").get("bridge", 0),
        queued=sum(role.queued for role in roles),
        restarts=sum(totals("pondpool_worker_restarts_total", "role").values()),
        outcomes=totals("pondpool_calls_total", "outcome"),
        durations=totals("pondpool_call_duration_seconds_bucket", "le"),
        workers=workers,
        faults=tuple(fault.encode(errors="replace").decode() for fault in faults),
        archive=recall.autosync.stats(),
    )
