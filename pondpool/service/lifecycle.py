"""The life of a pondpool process: start, obey signals, drain, stop."""

import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

import attrs
import trio

from pondpool import __version__
from pondpool.config import Config, ConfigError
from pondpool.contract.errors import RecallError
from pondpool.contract.scope import EVERYTHING, Scope
from pondpool.files import well_formed
from pondpool.pool import PoolError
from pondpool.pool.pool import open_tasks
from pondpool.service.app import Recall, open_recall
from pondpool.service.control import open_control_socket, serve_peer
from pondpool.service.logs import configure_logs, origin
from pondpool.service.passes import Pass, Passes
from pondpool.service.status import Running, Usage, Worker, usage_of
from pondpool.service.tasks import Bell, open_background
from pondpool.service.tokens import Tokens

logger = logging.getLogger(__name__)

DRAIN_SECONDS = 35.0  # a little over a call's default time limit

Front = Callable[["Service"], Awaitable[None]]
Handler = Callable[[trio.SocketStream], Awaitable[None]]


async def run_service(
    kind: str, config: Config, reload: Callable[[], Config] | None, front: Front
) -> None:
    """Serve until `front` returns, as it must once `service.stopping` is set.

    SIGHUP switches to the config that `reload` gives. Without one, it stops the service.
    """
    configure_logs(config.log)
    tokens = Tokens.load(config) if kind in ("serve", "web") else Tokens()
    with (
        trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals,
        open_control_socket(config, kind) as control,
    ):
        async with open_recall(config) as recall, open_background() as background:
            service = Service(kind, recall, tokens)
            background.start_soon(service.obey, signals, reload is not None)
            if reload:
                background.start_soon(service.reload_on_request, reload)
            bridge_until = service.stopping if kind == "serve" else None
            answer_peer = partial(serve_peer, recall, service.describe, service.link, bridge_until)
            with service.draining:
                async with open_tasks() as peers:
                    peers.start_soon(service.serve, control, answer_peer)
                    await front(service)
                    service.stop()


class Service:
    """A running pondpool process, as its fronts see it."""

    def __init__(self, kind: str, recall: Recall, tokens: Tokens) -> None:
        self.kind = kind
        self.recall = recall
        self.tokens = tokens
        self.passes = Passes()
        self.url: str | None = None
        self.reload_error: str | None = None
        self.started = trio.current_time()
        self.stopping = trio.Event()
        self.draining = trio.CancelScope()
        self._reload_wanted = Bell()

    def stop(self) -> None:
        """Take no more calls, and give those in hand a while to end."""
        if not self.stopping.is_set():
            self.stopping.set()
            self.draining.relative_deadline = DRAIN_SECONDS

    async def serve(self, listeners: Sequence[trio.SocketListener], handler: Handler) -> None:
        """Accept until we stop, then wait for the handlers. One that fails takes no other along."""

        async def contained(stream: trio.SocketStream) -> None:
            try:
                await handler(stream)
            except Exception:
                logger.exception("a connection failed")

        async with trio.open_nursery() as handlers, open_background() as accepting:
            if listeners:
                serve = partial(trio.serve_listeners, handler_nursery=handlers)
                accepting.start_soon(serve, contained, list(listeners))
            await self.stopping.wait()

    async def obey(self, signals: AsyncIterator[int], can_reload: bool) -> None:
        async for number in signals:
            if number == signal.SIGHUP and can_reload:
                self._reload_wanted.ring()
            elif self.stopping.is_set():
                self.draining.cancel()  # asked twice: wait for nothing
            else:
                logger.info("stopping on %s", signal.Signals(number).name)
                self.stop()

    async def reload_on_request(self, reload: Callable[[], Config]) -> None:
        while True:
            await self._reload_wanted.wait()
            try:
                await self._switch_to(reload())
            except Exception as error:
                expected = isinstance(error, ConfigError | RecallError | PoolError | OSError)
                self.reload_error = str(error) if expected else origin(error)
                logger.error("keeping the old config: %s", self.reload_error)
            else:
                self.reload_error = None
                logger.info("reloaded the config")
            self.recall.metrics.reloads.labels("failed" if self.reload_error else "ok").inc()

    async def report_to_systemd(self) -> None:
        """The beat comes from the event loop itself, so a stuck loop gets the service restarted."""
        microseconds = os.environ.get("WATCHDOG_USEC", "")
        beat = int(microseconds) / 3e6 if microseconds.isdecimal() else 0
        _notify_systemd("READY=1")
        while beat and not self.stopping.is_set():
            _notify_systemd("WATCHDOG=1")
            with trio.move_on_after(beat):
                await self.stopping.wait()
        await self.stopping.wait()
        _notify_systemd("STOPPING=1")

    def link(self, token: str | None = None, within: Scope = EVERYTHING) -> str | None:
        """An address that lets one browser in, with a named token's scope. None: no viewer."""
        if self.url is None or self.kind not in ("serve", "web"):
            return None
        code = self.passes.new_code(Pass(self.tokens.secret_of(token), within))
        url = self.url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        return f"{url}/enter?code={code}"

    def describe(self) -> Running:
        recall, totals = self.recall, self.recall.metrics.totals
        roles = recall.pool.snapshot()
        own = usage_of(os.getpid()) or Usage(0, 0)
        workers = tuple(
            Worker(role.role, *attrs.astuple(each), *(usage_of(each.pid) or (None, None)))
            for role in roles
            for each in role.workers
        )
        faults = [f"{r.role} does not start: {r.last_error}" for r in roles if r.last_error]
        if recall.autosync.error:
            faults.append(f"sync fails: {recall.autosync.error}")
        if (holder := recall.autosync.blocked_by) and holder.is_stopped:
            faults.append(holder.complaint)
        if self.reload_error:
            faults.append(f"the last reload was refused: {self.reload_error}")
        return Running(
            kind=self.kind,
            pid=os.getpid(),
            version=__version__,
            backend=recall.choice.mode,
            url=self.url,
            uptime_seconds=trio.current_time() - self.started,
            rss_bytes=own.rss_bytes,
            cpu_seconds=own.cpu_seconds,
            bridges=totals("pondpool_connections", "front").get("bridge", 0),
            queued=sum(role.queued for role in roles),
            restarts=sum(totals("pondpool_worker_restarts_total", "role").values()),
            outcomes=totals("pondpool_calls_total", "outcome"),
            durations=totals("pondpool_call_duration_seconds_bucket", "le"),
            workers=workers,
            faults=tuple(map(well_formed, faults)),
            archive=recall.autosync.stats(),
        )

    async def _switch_to(self, config: Config) -> None:
        old = self.recall.config
        tokens = Tokens.load(config) if self.kind == "serve" else self.tokens
        await self.recall.reconfigure(config)
        self.tokens = tokens
        configure_logs(config.log)
        if _fixed_at_start(config) != _fixed_at_start(old):
            logger.warning("a new address, port or pool.queue_limit applies from the next start")


def _notify_systemd(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.setblocking(False)
            manager.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


def _fixed_at_start(config: Config) -> tuple[object, ...]:
    return config.serve.host, config.serve.port, config.metrics_port, config.pool.queue_limit
