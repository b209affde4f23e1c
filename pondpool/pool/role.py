"""The workers of one role and the calls that wait for them.

Every decision is made in `_settle`, which never awaits and runs again after each change.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import count

import attrs
import trio

from .backoff import Backoff
from .queue import FairQueue
from .types import (
    Call,
    CallDispatched,
    DeadlineExceeded,
    DialFailed,
    Event,
    ExitReason,
    Overloaded,
    PoolError,
    RoleSnapshot,
    Unavailable,
    WorkerExited,
    WorkerReady,
    WorkerSpec,
    WorkerState,
)
from .worker import Worker

# A role that has worked before gets this many tries before its waiting calls are failed.
DIAL_ATTEMPTS = 3
# A worker that nobody calls proves itself by living this long.
STABLE_SECONDS = 60.0
_FAULTS = (ExitReason.CRASHED, ExitReason.UNRESPONSIVE)


@attrs.define(eq=False)
class _Ticket:
    """A call's place in the queue, and then what came of waiting."""

    call: Call
    since: float = attrs.field(factory=trio.current_time)
    outcome: Worker | PoolError | None = None
    decided: trio.Event = attrs.field(factory=trio.Event)

    def decide(self, outcome: Worker | PoolError) -> None:
        self.outcome = outcome
        self.decided.set()


class Role:
    """Keeps one role staffed, and hands each waiting call to a worker."""

    def __init__(
        self,
        spec: WorkerSpec,
        nursery: trio.Nursery,
        emit: Callable[[Event], None],
        *,
        queue_limit: int,
        queue_seconds: float,
    ) -> None:
        self.server_name: str | None = None  # of the latest worker to become ready
        self._spec = spec
        self._nursery = nursery
        self._emit = emit
        self._queue_limit = queue_limit
        self._queue_seconds = queue_seconds
        self._workers: list[Worker] = []
        self._queue = FairQueue[_Ticket]()
        self._replays: list[_Ticket] = []  # they have queued once already, so they go first
        self._backoffs = defaultdict[int, Backoff](Backoff)  # by slot
        self._lost_at: dict[int, float] = {}  # by slot, while its replacement starts
        self._attempts_left = 1
        self._dial_error: Unavailable | None = None
        self._resting = False  # it has scaled to zero, and no call has come since
        self._stopped = False
        self._watchers = trio.lowlevel.ParkingLot()
        self._settle()

    @property
    def _workers_needed(self) -> int:
        return 0 if self._resting else self._spec.min_workers

    def snapshot(self) -> RoleSnapshot:
        now = trio.current_time()
        waits = [now - ticket.since for ticket in (*self._replays, *self._queue)]
        needs_none = self._workers_needed == 0 and self._dial_error is None
        return RoleSnapshot(
            role=self._spec.role,
            workers=tuple(w.snapshot() for w in sorted(self._workers, key=lambda w: w.slot)),
            queued=len(waits),
            oldest_wait_seconds=max(waits, default=0.0),
            healthy=not self._stopped and (needs_none or bool(self._in(WorkerState.READY))),
            last_error=str(self._dial_error) if self._dial_error else None,
        )

    async def acquire(self, call: Call) -> Worker:
        """Wait for a worker to accept `call`. The caller must release it."""
        ticket = _Ticket(call)
        self._admit(ticket)
        patience = min(call.timeout, self._queue_seconds)
        try:
            if ticket.outcome is None:
                with trio.move_on_after(patience):
                    await ticket.decided.wait()
        except BaseException:
            self._withdraw(ticket)
            raise
        if isinstance(ticket.outcome, Worker):
            return ticket.outcome
        self._withdraw(ticket)
        late = f"no {self._spec.role} worker was free within {patience:g} s"
        raise ticket.outcome or DeadlineExceeded(late, queued=True)

    async def wait_ready(self) -> None:
        def ready() -> bool:
            fresh = [w for w in self._in(WorkerState.READY) if w.permanent and not w.outdated]
            return len(fresh) >= self._workers_needed

        await self._until(lambda: ready() or self._stopped or self._attempts_left <= 0)
        if self._stopped or not ready():
            raise self._why_unavailable()

    async def roll(self, spec: WorkerSpec) -> None:
        """Replace every worker. If the new ones cannot start, the old ones and their spec stay."""
        previous, self._spec = self._spec, spec
        self._backoffs.clear()
        self._attempts_left, self._resting = 1, False
        for worker in self._workers:
            worker.outdated = True
        for worker in self._in(*WorkerState):
            if not (worker.permanent and worker.state is WorkerState.READY):
                worker.retire(ExitReason.ROLLED)
        self._settle()
        try:
            await self.wait_ready()
        except BaseException:
            self._spec, self._attempts_left, self._dial_error = previous, DIAL_ATTEMPTS, None
            self._backoffs.clear()
            for worker in self._workers:
                worker.outdated = not worker.outdated or worker.state is not WorkerState.READY
            raise
        finally:
            for worker in self._in(*WorkerState):
                if worker.outdated:
                    worker.retire(ExitReason.ROLLED)
            self._settle()

    def stop(self) -> None:
        self._stopped = True
        for worker in self._workers:
            worker.end(ExitReason.STOPPED)
        self._fail_waiting()
        self._settle()

    async def wait_stopped(self) -> None:
        await self._until(lambda: not self._workers)

    # The queue

    def _admit(self, ticket: _Ticket) -> None:
        if self._stopped or self._is_down():
            raise self._why_unavailable()
        self._resting = False
        if ticket.call.replayed:
            self._replays.append(ticket)
        else:
            self._queue.push(ticket.call.caller, ticket)
        self._settle()
        if len(self._queue) > self._queue_limit:
            full = f"{self._queue_limit} calls are already waiting for a {self._spec.role} worker"
            self._queue.shed(ticket.call.caller).decide(Overloaded(full))

    def _withdraw(self, ticket: _Ticket) -> None:
        if isinstance(ticket.outcome, Worker):
            ticket.outcome.release(ticket.call)
        elif ticket.outcome is None and ticket.call.replayed:
            self._replays.remove(ticket)
            self._settle()  # it may have been holding a worker free
        elif ticket.outcome is None:
            self._queue.remove(ticket.call.caller, ticket)

    def _fail_waiting(self) -> None:
        while self._replays or self._queue:
            self._next_ticket().decide(self._why_unavailable())

    def _next_ticket(self) -> _Ticket:
        return self._replays.pop(0) if self._replays else self._queue.pop()

    def _is_down(self) -> bool:
        """Whether starts keep failing, and the next is not yet due."""
        return (
            self._attempts_left <= 0
            and not self._in(WorkerState.STARTING, WorkerState.READY)
            and any(each.not_before > trio.current_time() for each in self._backoffs.values())
        )

    def _why_unavailable(self) -> Unavailable:
        if self._stopped or (error := self._dial_error) is None:
            return Unavailable("the pool has stopped")
        return Unavailable(error.reason, exit_code=error.exit_code, stderr_tail=error.stderr_tail)

    # Decisions

    def _settle(self) -> None:
        if not self._stopped:
            if self._replays or self._queue:
                self._assign()
            self._staff()
        self._watchers.unpark_all()

    def _assign(self) -> None:
        def load(worker: Worker) -> tuple[int, bool, int]:
            return len(worker.calls), not worker.permanent, worker.slot  # so that extras go idle

        free = [w for w in self._in(WorkerState.READY) if not any(c.runs_alone for c in w.calls)]
        suspects = [ticket for ticket in self._replays if ticket.call.runs_alone]
        # Each suspect takes a worker out of service, and gets it once that has emptied.
        for ticket, worker in zip(suspects, sorted(free, key=load), strict=False):
            free.remove(worker)
            if not worker.calls:
                self._replays.remove(ticket)
                self._dispatch(ticket, worker)
        while free:
            worker = min(free, key=load)
            replay = next((t for t in self._replays if not t.call.runs_alone), None)
            if len(worker.calls) >= worker.spec.calls_per_worker or not (replay or self._queue):
                return
            if replay:
                self._replays.remove(replay)
            self._dispatch(replay or self._queue.pop(), worker)

    def _dispatch(self, ticket: _Ticket, worker: Worker) -> None:
        worker.accept(ticket.call)
        ticket.decide(worker)
        waited = trio.current_time() - ticket.since
        self._emit(CallDispatched(self._spec.role, ticket.call.tool, waited))

    def _staff(self) -> None:
        staff = [w for w in self._workers if not w.outdated and w.state is not WorkerState.DRAINING]
        missing = self._workers_needed - sum(worker.permanent for worker in staff)
        for _ in range(missing):
            self._hire(permanent=True)
        if missing > 0 or not (self._replays or self._queue):
            return
        # One more at a time: by when it is ready, the queue may have gone.
        if len(staff) < self._spec.max_workers and all(w.state is WorkerState.READY for w in staff):
            self._hire(permanent=False)

    def _hire(self, *, permanent: bool) -> None:
        slot = next(n for n in count() if all(worker.slot != n for worker in self._workers))
        worker = Worker(
            self._spec, slot, permanent=permanent, emit=self._emit, on_change=self._settle
        )
        self._workers.append(worker)
        self._nursery.start_soon(self._supervise, worker, name=f"{self._spec.role}[{slot}]")

    # A worker's task

    async def _supervise(self, worker: Worker) -> None:
        try:
            await worker.run(self._backoffs[worker.slot].not_before, self._on_ready)
            await self._until(lambda: not worker.calls)  # an answer may not be counted yet
        except BaseException:
            self.stop()  # the pool's nursery is closing
            raise
        finally:
            self._workers.remove(worker)
            worker.gone.set()
            if worker.ready_at <= worker.ended_at:
                self._on_exit(worker)
            elif worker.reason in _FAULTS:
                self._on_dial_failure(worker)
            self._settle()
            if all(each.slot != worker.slot for each in self._workers):
                self._lost_at.pop(worker.slot, None)

    def _on_ready(self, worker: Worker) -> None:
        self._attempts_left, self._dial_error = DIAL_ATTEMPTS, None
        self.server_name = worker.server_name
        lost_at = self._lost_at.pop(worker.slot, None)
        respawn = None if lost_at is None else worker.ready_at - lost_at
        took = worker.ready_at - worker.started_at
        self._emit(WorkerReady(self._spec.role, worker.slot, worker.pid, took, respawn))
        self._settle()

    def _on_exit(self, worker: Worker) -> None:
        assert worker.reason is not None
        backoff, now = self._backoffs[worker.slot], trio.current_time()
        proved = worker.answered or now - worker.ready_at >= STABLE_SECONDS
        if not worker.reason.is_restart or worker.reason is ExitReason.ROLLED:
            backoff.reset()
        elif proved or worker.reason is ExitReason.DEADLINE:
            backoff.restart_promptly(now)
        elif not (worker.was_killed and backoff.forgive_kill(now)):
            backoff.restart_later(now)
        if worker.reason.is_restart:
            self._lost_at[worker.slot] = worker.ended_at
        elif worker.permanent and not (worker.outdated or self._replays or self._queue):
            self._resting = True
        end = worker.obituary("ended")
        who = self._spec.role, worker.slot, worker.pid
        self._emit(WorkerExited(*who, worker.reason, end.exit_code, end.stderr_tail))

    def _on_dial_failure(self, worker: Worker) -> None:
        backoff, now = self._backoffs[worker.slot], trio.current_time()
        is_forgiven = worker.was_killed and backoff.forgive_kill(now)
        if not is_forgiven:
            backoff.restart_later(now)
        error = self._dial_error = worker.obituary("could not start")
        serving = self._in(WorkerState.READY)
        if not is_forgiven and (worker.permanent or not serving):
            self._attempts_left -= 1
        if self._attempts_left <= 0 and not serving:
            self._fail_waiting()
        cause = error.reason, error.exit_code, error.stderr_tail
        self._emit(DialFailed(self._spec.role, worker.slot, *cause, backoff.not_before - now))

    def _in(self, *states: WorkerState) -> list[Worker]:
        return [worker for worker in self._workers if worker.state in states]

    async def _until(self, condition: Callable[[], bool]) -> None:
        await trio.lowlevel.checkpoint()
        while not condition():
            await self._watchers.park()
