"""Small shapes of concurrency that the service uses throughout."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from pondpool.pool.pool import open_tasks


@asynccontextmanager
async def open_background() -> AsyncIterator[trio.Nursery]:
    """Open a nursery whose tasks are cancelled when the block ends."""
    async with open_tasks() as nursery:
        yield nursery
        nursery.cancel_scope.cancel()


class Bell:
    """Wakes one waiting task. Rings that come while it is busy count as one."""

    def __init__(self) -> None:
        self._rung = trio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self) -> None:
        await self._rung.wait()
        self._rung = trio.Event()
