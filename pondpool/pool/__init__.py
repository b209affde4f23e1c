"""A supervised pool of MCP workers, on trio.

    async with open_pool([WorkerSpec("reader", command=["my-server"])]) as pool:
        result = await pool.call("reader", "search", {"query": "kiln"})

The MCP SDK is imported by `open_pool`, so that naming a spec, an event or an error is cheap.
"""

from typing import TYPE_CHECKING, Any

from .errors import CallRefused, DeadlineExceeded, Overloaded, PoolError, Unavailable
from .events import (
    CallDispatched,
    CallReplayed,
    DialFailed,
    Event,
    ExitReason,
    Noise,
    WorkerExited,
    WorkerReady,
    WorkerStderr,
)
from .snapshot import RoleSnapshot, WorkerSnapshot, WorkerState
from .spec import WorkerSpec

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
