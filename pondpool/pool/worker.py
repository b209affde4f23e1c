"""One worker's life: wait out the backoff, dial, serve, end. One task runs all of it."""

import math
import signal
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, TypeVar

import mcp_types
import trio
from mcp.client.session import ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from .call import CALL_TOOL, READ_RESOURCE, Call
from .child import Child
from .errors import CallRefused, DeadlineExceeded, Unavailable
from .events import Event, ExitReason, Noise, WorkerStderr
from .snapshot import WorkerSnapshot, WorkerState
from .spec import Streams, WorkerSpec

DIAL_STEP_SECONDS = 10.0
PING_MISSES = 3
_RSS_CHECK_SECONDS = 0.25
_STALL_CHECKS = 5
_DISCONNECTED = (ConnectionClosedError, SessionNotFoundError)
_RESULTS: dict[str, type[mcp_types.Result]] = {
    CALL_TOOL: mcp_types.CallToolResult,
    READ_RESOURCE: mcp_types.ReadResourceResult,
}

T = TypeVar("T")


class Interrupted(Exception):
    """The worker ended before it answered."""


class _Dispatcher(JSONRPCDispatcher):
    """The SDK tells only requests in flight that a connection has closed. This tells us too."""

    def __init__(self, streams: Streams, on_close: Callable[[], None]) -> None:
        super().__init__(*streams)
        self._on_close = on_close

    async def run(self, *args: Any, **kwargs: Any) -> None:
        await super().run(*args, **kwargs)
        self._on_close()


class Worker:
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
        self.permanent = permanent  # one of `min_workers`: it never idles out
        self.outdated = False  # it serves until its successor is ready
        self.state = WorkerState.BACKOFF
        self.calls: set[Call] = set()
        self.answered = 0
        self.server_name = ""
        self.repeatable_tools: frozenset[str] = frozenset()
        self.started_at = self.ready_at = self.ended_at = math.inf
        self.reason: ExitReason | None = None
        self.gone = trio.Event()

        self._on_change = on_change
        self._fault = "closed its connection"
        self._rss_checked_at = -math.inf
        self._life = trio.CancelScope()
        self._idle = trio.CancelScope()
        self._dispatcher: _Dispatcher
        self._session: ClientSession
        self._child: Child | None = None
        if spec.command:
            self._child = Child(
                spec.command if permanent else spec.extra_command or spec.command,
                spec,
                on_noise=lambda size: emit(Noise(spec.role, slot, size)),
                on_stderr=lambda line: emit(WorkerStderr(spec.role, slot, line)),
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

    def _connect(self) -> AbstractAsyncContextManager[Streams]:
        if self._child:
            return self._child.connect()
        if self.spec.connect:
            return self.spec.connect()
        from .http import connect_http

        return connect_http(self.spec)

    async def _serve(self, streams: Streams, on_ready: Callable[["Worker"], None]) -> None:
        self._dispatcher = _Dispatcher(streams, on_close=lambda: self.end(ExitReason.CRASHED))
        self._session = ClientSession(dispatcher=self._dispatcher)
        async with self._session, trio.open_nursery() as nursery:
            greeting = await self._dial_step("initialize", self._session.initialize)
            self.server_name = greeting.server_info.name
            self.repeatable_tools = await self._dial_step("tools/list", self._list_repeatable)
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
        with trio.move_on_after(DIAL_STEP_SECONDS) as deadline, suppress(ConnectionClosedError):
            return await step()
        if deadline.cancelled_caught:
            self._kill(ExitReason.UNRESPONSIVE, f"did not answer {name} in {DIAL_STEP_SECONDS:g} s")
        self.end(ExitReason.CRASHED)
        return await trio.sleep_forever()  # which `end` has cancelled

    async def _list_repeatable(self) -> frozenset[str]:
        page = await self._session.list_tools()
        tools = page.tools
        while page.next_cursor:
            params = mcp_types.PaginatedRequestParams(cursor=page.next_cursor)
            page = await self._session.list_tools(params=params)
            tools += page.tools
        return frozenset([READ_RESOURCE]).union(
            tool.name
            for tool in tools
            if (hints := tool.annotations) and (hints.read_only_hint or hints.idempotent_hint)
        )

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
            try:
                await self._session.send_request(mcp_types.PingRequest(), mcp_types.EmptyResult)
            except _DISCONNECTED:
                self.end(ExitReason.CRASHED)
            except (MCPError, ValueError):
                pass  # any answer shows life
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
        if not self.permanent:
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
            result = await self._request(call)
        except _DISCONNECTED:
            self.end(ExitReason.CRASHED)
            raise Interrupted from None
        except MCPError as error:
            if error.code == mcp_types.CONNECTION_CLOSED and error.message == "Connection closed":
                self.end(ExitReason.CRASHED)  # an SDK server's last words
                raise Interrupted from None
            self.answered += 1
            raise CallRefused(error.message, code=error.code, data=error.data) from None
        except ValueError as error:  # its text may quote the arguments
            message = f"the call or its answer is not valid MCP ({type(error).__name__})"
            raise CallRefused(message, code=mcp_types.PARSE_ERROR) from error
        self.answered += 1
        return result

    async def _request(self, call: Call) -> mcp_types.Result:
        shape = _RESULTS[call.method]
        if self._child:
            sent = await self._child.direct.request(call.method, call.params)
            return shape.model_validate_json(sent, by_name=False)
        # Below the session, which would build and check several models for every call.
        raw = await self._dispatcher.send_raw_request(call.method, call.params)
        return shape.model_validate(raw, by_name=False)


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).partition("\n")[0] or type(error).__name__
