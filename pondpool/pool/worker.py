"""One worker's life: wait out the backoff, dial, serve, end. One task runs all of it."""

import math
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import trio

from .child import Child
from .types import (
    Call,
    CallRefused,
    DeadlineExceeded,
    Event,
    ExitReason,
    Interrupted,
    Noise,
    Streams,
    Unavailable,
    WorkerSnapshot,
    WorkerSpec,
    WorkerState,
    WorkerStderr,
)

if TYPE_CHECKING:
    from .client import Client

PING_MISSES = 3
_RSS_CHECK_SECONDS = 0.25
_STALL_CHECKS = 5

T = TypeVar("T")


async def load_sdk() -> None:
    """Import the MCP SDK, which takes a second, in a thread, so that children start meanwhile."""
    await trio.to_thread.run_sync(import_module, "mcp")


class Worker:
    """One connection to an MCP server, with its process if it has one. It is never reused."""

    def __init__(
        self,
        spec: WorkerSpec,
        slot: int,
        *,
        permanent: bool,
        emit: Callable[[Event], None],
        on_change: Callable[[], None],
    ) -> None:
        self.spec = spec
        self.slot = slot
        self.permanent = permanent  # one of `min_workers`
        self.outdated = False  # it serves until its successor is ready
        self.state = WorkerState.BACKOFF
        self.calls: set[Call] = set()
        self.answered = 0
        self.server_name = ""
        self.repeatable_tools: frozenset[str] = frozenset()
        self.started_at = self.ready_at = self.ended_at = math.inf
        self.reason: ExitReason | None = None
        self.gone = trio.Event()

        self._emit = emit
        self._on_change = on_change
        self._fault = "closed its connection"
        self._rss_checked_at = -math.inf
        self._life = trio.CancelScope()
        self._idle = trio.CancelScope()
        self._client: Client
        self._child: Child | None = None
        if spec.command:
            command = spec.command if permanent else spec.extra_command or spec.command
            self._child = Child(
                command, spec, lambda line: emit(WorkerStderr(spec.role, slot, line))
            )

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    @property
    def was_killed(self) -> bool:
        """Whether another process ended it, which may be no fault of its own or of its calls."""
        code = self._child.exit_code if self._child else None
        return self.reason is ExitReason.CRASHED and code == -signal.SIGKILL

    def snapshot(self) -> WorkerSnapshot:
        return WorkerSnapshot(self.slot, self.state, self.pid, len(self.calls), self.answered)

    def obituary(self, context: str) -> Unavailable:
        """What became of this worker. Complete once it is gone."""
        code = self._child.exit_code if self._child else None
        fault = self._fault
        if code is not None and fault == "closed its connection":
            fault = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
        return Unavailable(
            f"the {self.spec.role} worker {context}: it {fault}",
            exit_code=code,
            stderr_tail=self._child.stderr_tail if self._child else "",
        )

    # Its life

    async def run(self, not_before: float, on_ready: Callable[["Worker"], None]) -> None:
        """Return once the worker is gone. No fault of the worker's is raised."""
        try:
            with self._life:
                await trio.sleep_until(not_before)
                self.state, self.started_at = WorkerState.STARTING, trio.current_time()
                async with self._connect() as streams:
                    await self._serve(streams, on_ready)
        except Exception as error:
            self._fault = f"failed ({_describe(error)})"
        self.end(ExitReason.CRASHED)

    def retire(self, reason: ExitReason) -> None:
        """Take no more calls, and end when the present ones have."""
        if not self.calls:
            self.end(reason)
        elif self.state is WorkerState.READY:
            self.state, self.reason = WorkerState.DRAINING, reason
            self._on_change()

    def end(self, reason: ExitReason) -> None:
        """Hang up, and leave the process a moment to exit by itself."""
        if self.state is not WorkerState.STOPPING:
            self.state, self.reason = WorkerState.STOPPING, reason
            self.ended_at = trio.current_time()
            self._life.cancel()

    def _kill(self, reason: ExitReason, fault: str) -> None:
        self._fault = fault
        if self._child:
            self._child.kill()
        self.end(reason)

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Streams]:
        if self.spec.connect:
            async with self.spec.connect() as streams:
                yield streams
        elif self._child:
            async with self._child.connect() as (reader, writer):
                await load_sdk()
                from .client import ChildTransport

                transport = ChildTransport(reader, writer, self._note_noise)
                yield transport, transport
        else:
            await load_sdk()
            from .client import connect_http

            async with connect_http(self.spec) as streams:
                yield streams

    def _note_noise(self, size: int) -> None:
        self._emit(Noise(self.spec.role, self.slot, size))

    async def _serve(self, streams: Streams, on_ready: Callable[["Worker"], None]) -> None:
        from .client import Client

        self._client = client = Client(streams, on_close=lambda: self.end(ExitReason.CRASHED))
        async with client.session, trio.open_nursery() as nursery:
            self.server_name = await self._dial_step("initialize", client.greet)
            self.repeatable_tools = await self._dial_step("tools/list", client.list_repeatable)
            await trio.lowlevel.checkpoint_if_cancelled()
            if self._child:
                self._child.lower_priority()
                if self.spec.stall_seconds:
                    nursery.start_soon(self._watch_progress, self._child, self.spec.stall_seconds)
            self.state, self.ready_at = WorkerState.READY, trio.current_time()
            self._start_idling()
            on_ready(self)
            nursery.start_soon(self._ping_forever)
            with self._idle:
                await trio.sleep_forever()
            self.retire(ExitReason.IDLE)

    async def _dial_step(self, name: str, step: Callable[[], Awaitable[T]]) -> T:
        seconds = self.spec.dial_seconds
        with trio.move_on_after(seconds) as deadline, suppress(Interrupted):
            return await step()
        if deadline.cancelled_caught:
            self._kill(ExitReason.UNRESPONSIVE, f"did not answer {name} in {seconds:g} s")
        return await trio.sleep_forever()  # which the worker's end has cancelled

    async def _ping_forever(self) -> None:
        misses = 0
        while misses < PING_MISSES:
            answered = self.answered
            if not misses:
                await trio.sleep(self.spec.ping_seconds)
            self._check_memory()
            alive = self.answered > answered or await self._ping() or self.answered > answered
            excused = bool(self.calls) and not self.spec.answers_pings_while_busy
            misses = 0 if alive or excused else misses + 1
        self._kill(ExitReason.UNRESPONSIVE, f"missed {PING_MISSES} pings")

    async def _ping(self) -> bool:
        with trio.move_on_after(self.spec.ping_seconds) as deadline:
            await self._client.ping()
        return not deadline.cancelled_caught

    async def _watch_progress(self, child: Child, patience: float) -> None:
        """Pings cannot tell: a slow child may miss them, and a stuck one may answer them."""
        last, idle_checks = None, 0
        while idle_checks < _STALL_CHECKS:
            await trio.sleep(patience / _STALL_CHECKS)
            progress = (self.answered, child.cpu_seconds()) if self.calls else None
            idle_checks = idle_checks + 1 if progress and progress == last else 0
            last = progress
        self._kill(ExitReason.UNRESPONSIVE, f"made no progress for {patience:g} s")

    def _start_idling(self) -> None:
        if self.spec.scales_to_zero or not self.permanent:
            self._idle.deadline = trio.current_time() + self.spec.idle_seconds

    def _check_memory(self) -> None:
        limit, now = self.spec.max_rss_bytes, trio.current_time()
        if self._child and limit and now >= self._rss_checked_at + _RSS_CHECK_SECONDS:
            self._rss_checked_at = now
            if self._child.rss_bytes() > limit:
                self.retire(ExitReason.MEMORY)

    # Its calls, which run in their callers' tasks

    def accept(self, call: Call) -> None:
        self.calls.add(call)
        self._idle.deadline = math.inf

    def release(self, call: Call) -> None:
        self.calls.remove(call)
        self._check_memory()
        if not self.calls:
            self._start_idling()
            if self.reason:
                self.end(self.reason)
        self._on_change()

    async def answer(self, call: Call) -> Any:
        """Run an accepted call. If it is cancelled, the worker is told so."""
        with trio.move_on_after(call.timeout):
            return await self._send(call)
        if self.state is WorkerState.STOPPING:
            raise Interrupted  # its time ran out behind another call's, which took the blame
        self._kill(ExitReason.DEADLINE, "overran another call's deadline")
        raise DeadlineExceeded(f"{call.tool} ran for more than {call.timeout:g} s", queued=False)

    async def _send(self, call: Call) -> Any:
        try:
            result = await self._client.send(call)
        except CallRefused:
            self.answered += 1
            raise
        self.answered += 1
        return result


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).partition("\n")[0] or type(error).__name__
