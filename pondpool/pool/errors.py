"""The ways in which a call can fail to get a result."""

from typing import Any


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
