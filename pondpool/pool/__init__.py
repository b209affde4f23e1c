"""A supervised pool of MCP workers, on trio.

async with open_pool([WorkerSpec("reader", command=["my-server"])]) as pool:
    result = await pool.call("reader", "search", {"query": "kiln"})
"""

from .pool import Pool, open_pool
from .types import (
    CallDispatched,
    CallRefused,
    CallReplayed,
    DeadlineExceeded,
    DialFailed,
    Event,
    ExitReason,
    Noise,
    Overloaded,
    PoolError,
    RoleSnapshot,
    Unavailable,
    WorkerExited,
    WorkerReady,
    WorkerSnapshot,
    WorkerSpec,
    WorkerState,
    WorkerStderr,
)

__all__ = [
    "CallDispatched",
    "CallRefused",
    "CallReplayed",
    "DeadlineExceeded",
    "DialFailed",
    "Event",
    "ExitReason",
    "Noise",
    "Overloaded",
    "Pool",
    "PoolError",
    "RoleSnapshot",
    "Unavailable",
    "WorkerExited",
    "WorkerReady",
    "WorkerSnapshot",
    "WorkerSpec",
    "WorkerState",
    "WorkerStderr",
    "open_pool",
]
