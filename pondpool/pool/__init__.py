"""A supervised pool of MCP workers, on trio.

    async with open_pool([WorkerSpec("reader", command=["my-server"])]) as pool:
        result = await pool.call("reader", "search", {"query": "kiln"})

Naming a spec, an event or an error loads neither trio nor the MCP SDK.
"""

from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from .pool import Pool, open_pool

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


def __getattr__(name: str) -> Any:
    if name not in ("Pool", "open_pool"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import pool

    return getattr(pool, name)
