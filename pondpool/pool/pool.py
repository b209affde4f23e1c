"""The pool itself: calls, replay, and the ways to change or end it."""

import logging
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import trio

from .role import Role
from .types import (
    READ_RESOURCE,
    Call,
    CallReplayed,
    Event,
    ExitReason,
    Interrupted,
    RoleSnapshot,
    Unavailable,
    WorkerSpec,
    WorkerState,
)

if TYPE_CHECKING:
    from mcp_types import CallToolResult, ReadResourceResult

logger = logging.getLogger(__name__)

# A call outlasts only so many kills, since its hunger for memory may be what brings them.
_MOST_KILLS = 5


@asynccontextmanager
async def open_pool(
    specs: Iterable[WorkerSpec],
    *,
    on_event: Callable[[Event], object] | None = None,
    queue_limit: int = 256,
    queue_seconds: float = 30.0,
) -> AsyncIterator["Pool"]:
    """Start the workers of `specs` in the background, and stop them all on the way out.

    At most `queue_limit` calls wait for each role, for at most `queue_seconds`.
    `on_event` is called in the trio thread, and must not block.
    """
    async with open_tasks() as nursery:
        pool = Pool(_by_role(specs), nursery, on_event, queue_limit, queue_seconds)
        try:
            yield pool
        finally:
            with trio.CancelScope(shield=True):
                await pool.stop()


@asynccontextmanager
async def open_tasks() -> AsyncIterator[trio.Nursery]:
    """Open a nursery that hands a lone exception on unwrapped, as callers expect their own."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        raise group.exceptions[0] from group.exceptions[0].__cause__


class Pool:
    """The workers of every role. `open_pool` makes it, and any number of tasks may call it."""

    def __init__(
        self,
        specs: dict[str, WorkerSpec],
        nursery: trio.Nursery,
        on_event: Callable[[Event], object] | None,
        queue_limit: int,
        queue_seconds: float,
    ) -> None:
        self._on_event = on_event
        self._open_role = partial(
            Role,
            nursery=nursery,
            emit=self._emit,
            queue_limit=queue_limit,
            queue_seconds=queue_seconds,
        )
        self._specs = specs
        self._roles = {name: self._open_role(spec) for name, spec in specs.items()}
        self._rolling = trio.Lock()
        self._calls = 0
        self._closing = False
        self._drained = trio.Event()

    def __repr__(self) -> str:
        roles = self.snapshot()
        ready = [w for role in roles for w in role.workers if w.state is WorkerState.READY]
        busy = sum(worker.calls > 0 for worker in ready)
        queued = sum(role.queued for role in roles)
        return f"<Pool: {busy} busy, {len(ready) - busy} idle, {queued} queued>"

    def snapshot(self) -> tuple[RoleSnapshot, ...]:
        return tuple(role.snapshot() for role in self._roles.values())

    async def call(
        self,
        role: str,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        caller: Hashable = "",
        timeout: float = 60.0,  # noqa: ASYNC109 - unlike a cancel scope, it kills the worker
        meta: Mapping[str, Any] | None = None,
    ) -> "CallToolResult":
        """Run `tool` on a worker of `role`, or raise a `PoolError`.

        Waiting calls are served in turn by `caller`. `timeout` limits the wait for a worker and,
        separately, the run: a worker is never blamed for time that a call spent in the queue.
        """
        call = Call(tool, caller, timeout, dict(arguments or {}), dict(meta) if meta else None)
        result: CallToolResult = await self._submit(role, call)
        return result

    async def read(
        self,
        role: str,
        uri: str,
        *,
        caller: Hashable = "",
        timeout: float = 60.0,  # noqa: ASYNC109
    ) -> "ReadResourceResult":
        """Read a resource, on the same terms as `call`."""
        call = Call(READ_RESOURCE, caller, timeout, uri=uri)
        result: ReadResourceResult = await self._submit(role, call)
        return result

    async def server_name(self, role: str) -> str | None:
        """What the role's workers call themselves. None if none has ever been needed."""
        workers = self._role(role)
        if workers.server_name is None:
            await workers.wait_ready()
        return workers.server_name

    async def wait_ready(self) -> None:
        """Wait for every role's `min_workers`. Raise `Unavailable` if they cannot start."""
        for role in list(self._roles.values()):
            await role.wait_ready()

    async def roll(self, specs: Iterable[WorkerSpec] = ()) -> None:
        """Replace every worker, role by role, and fail no call. `specs` change or add roles.

        Old workers serve until their successors are ready. If those cannot start, this raises
        `Unavailable`, and that role and the ones after it stay as they were.
        """
        changed = _by_role(specs)
        async with self._rolling:
            for name, spec in (self._specs | changed).items():
                if self._closing:
                    raise Unavailable("the pool has stopped")
                if name in self._roles:
                    await self._roles[name].roll(spec)
                else:
                    self._roles[name] = self._open_role(spec)
                self._specs[name] = spec

    async def drain(self) -> None:
        """Refuse new calls, and wait for the running and the queued ones to end."""
        self._closing = True
        self._note_if_drained()
        await self._drained.wait()

    async def stop(self) -> None:
        """Fail every call, and wait until every worker is gone. Safe to repeat, at any time."""
        self._closing = True
        for role in self._roles.values():
            role.stop()
        for role in self._roles.values():
            await role.wait_stopped()

    def _role(self, name: str) -> Role:
        if name not in self._roles:
            raise ValueError(f"no role {name!r}; the pool has {', '.join(self._roles)}")
        return self._roles[name]

    async def _submit(self, role: str, call: Call) -> Any:
        await trio.lowlevel.checkpoint_if_cancelled()
        if self._closing:
            raise Unavailable("the pool has stopped taking calls")
        self._calls += 1
        try:
            return await self._run(role, call)
        finally:
            self._calls -= 1
            self._note_if_drained()

    async def _run(self, role: str, call: Call) -> Any:
        while True:
            worker = await self._role(role).acquire(call)
            try:
                return await worker.answer(call)
            except Interrupted:
                pass
            finally:
                worker.release(call)
            if worker.reason is ExitReason.STOPPED:
                raise Unavailable("the pool has stopped")
            is_repeatable = call.tool in worker.repeatable_tools
            if call.runs_alone or not is_repeatable:
                await worker.gone.wait()
                if not (is_repeatable and worker.was_killed and call.interruptions < _MOST_KILLS):
                    raise worker.obituary(f"was lost during {call.tool}")
            call.replayed = True
            if worker.reason is not ExitReason.DEADLINE:
                call.interruptions += 1
            self._emit(CallReplayed(role, call.tool))

    def _note_if_drained(self) -> None:
        if self._closing and not self._calls:
            self._drained.set()

    def _emit(self, event: Event) -> None:
        try:
            if self._on_event:
                self._on_event(event)
        except Exception:
            logger.exception("on_event failed on %s", type(event).__name__)


def _by_role(specs: Iterable[WorkerSpec]) -> dict[str, WorkerSpec]:
    by_role: dict[str, WorkerSpec] = {}
    for spec in specs:
        if by_role.setdefault(spec.role, spec) is not spec:
            raise ValueError(f"two specs have the role {spec.role!r}")
    return by_role
