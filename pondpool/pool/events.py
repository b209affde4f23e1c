"""What the pool reports to its `on_event` hook: frozen records, for logs and metrics."""

import enum

import attrs


class ExitReason(enum.StrEnum):
    CRASHED = "crashed"  # it exited, or closed its connection, unasked
    UNRESPONSIVE = "unresponsive"  # it missed a ping
    DEADLINE = "deadline"  # it kept running a call past that call's deadline
    MEMORY = "memory"  # it outgrew `max_rss_bytes`
    ROLLED = "rolled"
    IDLE = "idle"
    STOPPED = "stopped"

    @property
    def is_restart(self) -> bool:
        """Whether the worker was lost or replaced, rather than no longer needed."""
        return self not in (ExitReason.IDLE, ExitReason.STOPPED)


@attrs.frozen
class WorkerReady:
    """A worker finished its handshake."""

    role: str
    slot: int
    pid: int | None
    start_seconds: float
    respawn_seconds: float | None  # since the worker that it replaces was lost, if there is one


@attrs.frozen
class WorkerExited:
    """A worker that had been ready is gone."""

    role: str
    slot: int
    pid: int | None
    reason: ExitReason
    exit_code: int | None  # negative for a signal
    stderr_tail: str


@attrs.frozen
class DialFailed:
    """A worker could not be started, or did not finish its handshake."""

    role: str
    slot: int
    error: str
    exit_code: int | None
    stderr_tail: str
    retry_seconds: float


@attrs.frozen
class CallDispatched:
    """A call left the queue for a worker."""

    role: str
    tool: str
    wait_seconds: float


@attrs.frozen
class CallReplayed:
    """A call lost its worker and went back to the queue."""

    role: str
    tool: str


@attrs.frozen
class Noise:
    """A worker wrote a line that is no JSON-RPC message, or is too long. It was skipped."""

    role: str
    slot: int
    size: int


@attrs.frozen
class WorkerStderr:
    """A worker wrote a line to its stderr."""

    role: str
    slot: int
    line: str


Event = (
    WorkerReady | WorkerExited | DialFailed | CallDispatched | CallReplayed | Noise | WorkerStderr
)
