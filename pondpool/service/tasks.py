"""Small shapes of concurrency that the service uses throughout."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio


@asynccontextmanager
async def open_tasks() -> AsyncIterator[trio.Nursery]:
    """A nursery that hands a lone exception on unwrapped."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        raise group.exceptions[0] from group.exceptions[0].__cause__


@asynccontextmanager
async def open_background() -> AsyncIterator[trio.Nursery]:
    """The same, for tasks that end with the block."""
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
