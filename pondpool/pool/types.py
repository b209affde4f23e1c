"""The pool's plain types: specs, calls, errors, snapshots and events."""

import enum
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

import attrs
from attrs.validators import ge, gt, le, optional

READ_RESOURCE = "resources/read"

# What every transport of the MCP SDK yields: a stream to read messages from, and one to write to.
Streams = tuple[Any, Any]
Connect = Callable[[], AbstractAsyncContextManager[Streams]]


def _argv(command: Sequence[str]) -> tuple[str, ...]:
    if isinstance(command, str):
        raise TypeError(f"a command is a list of arguments, not the string {command!r}")
    return tuple(command)


def _headers(headers: Mapping[str, str]) -> dict[str, str]:
    # Checked here because the HTTP client's own complaint would quote the value.
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("a header's name has a character that HTTP does not allow")
        if not re.fullmatch(r"[\t -~]*", value.strip()):
            raise ValueError(f"the header {name} has a character that HTTP does not allow")
    return {name: value.strip() for name, value in headers.items()}


@attrs.frozen(kw_only=True)
class WorkerSpec:
    """One role's workers. Give exactly one of `command`, `url` and `connect`."""

    role: str = attrs.field(kw_only=False)

    # A child process that speaks MCP on its stdin and stdout.
    command: tuple[str, ...] = attrs.field(default=(), converter=_argv)
    # What workers beyond the first `min_workers` run, if that differs.
    extra_command: tuple[str, ...] = attrs.field(default=(), converter=_argv)
    # Added to HOME, PATH and the few other variables that a child inherits.
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    # It applies once the child has shaken hands, which on a busy machine a nice one never would.
    nice: int = attrs.field(default=0, validator=[ge(0), le(19)])
    max_rss_bytes: int | None = attrs.field(default=None, validator=optional(gt(0)))
    # A child that has a call, and uses no CPU for this long, is replaced.
    stall_seconds: float | None = attrs.field(default=None, validator=optional(gt(0)))
    max_line_bytes: int = attrs.field(default=16 << 20, validator=gt(0))

    # A streamable HTTP endpoint.
    url: str | None = attrs.field(default=None, repr=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, converter=_headers, repr=False)

    # Any other transport, in the SDK's form.
    connect: Connect | None = None

    min_workers: int = attrs.field(default=1, validator=ge(0))
    max_workers: int = attrs.field(default=1, validator=ge(1))
    calls_per_worker: int = attrs.field(default=8, validator=ge(1))
    idle_seconds: float = attrs.field(default=60.0, validator=ge(0))
    # Whether the `min_workers` exit when idle too. The next call brings them back.
    scales_to_zero: bool = False
    # How long each of the two steps of its handshake may take.
    dial_seconds: float = attrs.field(default=10.0, validator=gt(0))
    # How long a worker may be silent before it is pinged, and how long it has to answer.
    ping_seconds: float = attrs.field(default=5.0, validator=gt(0))
    # If not, a missed ping counts only while it has no call.
    answers_pings_while_busy: bool = False

    def __attrs_post_init__(self) -> None:
        if sum(map(bool, (self.command, self.url, self.connect))) != 1:
            raise ValueError(f"role {self.role!r} needs exactly one of command, url and connect")
        if self.min_workers > self.max_workers:
            raise ValueError(f"role {self.role!r} has min_workers above max_workers")


@attrs.define(eq=False)
class Call:
    """One call of a tool, or one read of a resource, on its way through the pool."""

    tool: str  # `READ_RESOURCE` for a read
    caller: Hashable = attrs.field(repr=False)
    timeout: float = attrs.field(validator=gt(0))
    arguments: dict[str, Any] = attrs.field(factory=dict, repr=False)
    meta: Any = attrs.field(default=None, repr=False)
    uri: str | None = attrs.field(default=None, repr=False)
    replayed: bool = False
    interruptions: int = 0  # deaths of a worker that this call may have caused

    @property
    def runs_alone(self) -> bool:
        return self.interruptions >= 2


class PoolError(Exception):
    """A call got no result. The message says why, and never holds the call's arguments."""


class Overloaded(PoolError):
    """The queue is full. The call was not run."""


class DeadlineExceeded(PoolError):
    """The call's time ran out, in the queue (`queued`) or on a worker."""

    def __init__(self, message: str, *, queued: bool) -> None:
        super().__init__(message)
        self.queued = queued


class Unavailable(PoolError):
    """No worker can answer: they fail to start, the call kills them, or the pool has stopped."""

    def __init__(self, reason: str, *, exit_code: int | None = None, stderr_tail: str = "") -> None:
        super().__init__(f"{reason}; its last output: {stderr_tail}" if stderr_tail else reason)
        self.reason = reason
        self.exit_code = exit_code
        self.stderr_tail = stderr_tail


class CallRefused(PoolError):
    """The worker answered with a JSON-RPC error, or with something that cannot be read."""

    def __init__(self, message: str, *, code: int, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class Interrupted(Exception):
    """A worker ended before it answered. The pool replays the call, or raises a `PoolError`."""


class WorkerState(enum.StrEnum):
    """The stages of a worker's life, in their order."""

    BACKOFF = "backoff"  # waiting to be started again
    STARTING = "starting"
    READY = "ready"
    DRAINING = "draining"  # finishing its calls, and taking no more
    STOPPING = "stopping"


@attrs.frozen
class WorkerSnapshot:
    """One worker at one instant."""

    slot: int  # the lowest number that was free in its role: fit for a metric label
    state: WorkerState
    pid: int | None
    calls: int  # in flight
    answered: int


@attrs.frozen
class RoleSnapshot:
    """One role's workers and queue at one instant."""

    role: str
    workers: tuple[WorkerSnapshot, ...]
    queued: int
    oldest_wait_seconds: float
    healthy: bool  # a worker is ready, or none is needed
    last_error: str | None  # why the latest start failed, until one succeeds


class ExitReason(enum.StrEnum):
    """Why a worker ended."""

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
