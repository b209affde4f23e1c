"""Faults to inject into a supervisor's process tree while it is under load."""

import contextlib
import itertools
import random
import signal
from collections.abc import Awaitable, Callable, Sequence

import psutil
import trio
from msgspec import Struct

from bench.processes import alive

FAULTS = ("kill", "freeze", "reload")
FREEZE_SECONDS = 1


class Fault(Struct, frozen=True):
    name: str
    at: float


def workers_of(pid: int) -> list[psutil.Process]:
    """A server's children, less any shell: pondpool keeps one to clean up after it."""
    workers = []
    with contextlib.suppress(psutil.NoSuchProcess):
        for child in alive(psutil.Process(pid).children()):
            with contextlib.suppress(psutil.NoSuchProcess):
                if child.name() != "sh":
                    workers.append(child)
    return workers


async def inject(
    pid: int,
    names: Sequence[str],
    every: float,
    done: list[Fault],
    most: int | None = None,
    after: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """Inject the named faults in turn, noting in `done` each one that found its mark."""
    dice = random.Random(1)
    for name in itertools.takewhile(lambda _: len(done) != most, itertools.cycle(names)):
        await trio.sleep(every)
        with contextlib.suppress(psutil.NoSuchProcess):
            marks = [psutil.Process(pid)] if name == "reload" else workers_of(pid)
            if marks:
                began = trio.current_time()
                await _apply(name, dice.choice(marks))
                done.append(Fault(name, began))
                if after:
                    await after()


async def _apply(name: str, process: psutil.Process) -> None:
    if name == "kill":
        process.kill()
    elif name == "reload":
        process.send_signal(signal.SIGHUP)
    else:
        process.suspend()
        try:
            await trio.sleep(FREEZE_SECONDS)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):  # its supervisor may have ended it
                process.resume()
