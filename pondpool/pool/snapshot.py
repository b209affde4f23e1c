"""The pool at one instant, as `Pool.snapshot` gives it."""

import enum

import attrs


class WorkerState(enum.StrEnum):
    BACKOFF = "backoff"  # waiting to be started again
    STARTING = "starting"
    READY = "ready"
    DRAINING = "draining"  # finishing its calls, and taking no more
    STOPPING = "stopping"


@attrs.frozen
class WorkerSnapshot:
    slot: int  # the lowest number that was free in its role: fit for a metric label
    state: WorkerState
    pid: int | None
    calls: int  # in flight
    answered: int


@attrs.frozen
class RoleSnapshot:
    role: str
    workers: tuple[WorkerSnapshot, ...]
    queued: int
    oldest_wait_seconds: float
    healthy: bool  # a worker is ready, or none is needed
    last_error: str | None  # why the latest start failed, until one succeeds
