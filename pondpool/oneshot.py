"""The pipeline for a command that answers once and ends."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

from pondpool.backends.choice import choose
from pondpool.backends.local import LocalBackend
from pondpool.config import Config
from pondpool.contract import jobs
from pondpool.contract.reports import ArchiveStats
from pondpool.recall import Pipeline

T = TypeVar("T")
Job = Callable[[Pipeline], Coroutine[Any, Any, T]]


def run_once(config: Config, job: Job[T], notes: Sequence[str] = ()) -> T:
    """Run `job` in this process where the engine is built in, and through a pool if not.

    `notes` say what the archive may lack, and go with every answer.
    """

    async def caveats() -> Sequence[str]:
        return notes

    if choose(config).mode == "builtin":
        return run_without_loop(job(Pipeline(config, LocalBackend(config), caveats)))

    import trio

    from pondpool.service.app import open_recall

    async def through_pool() -> T:
        async with open_recall(config) as recall:
            await recall.autosync.wait_for_first_sync()
            return await job(Pipeline(config, recall.pipeline.backend, caveats))

    return trio.run(through_pool)


def measure_once(config: Config) -> ArchiveStats:
    """Ask the backend how it stands. A managed pond is then also checked for what it has lost."""
    return run_once(config, lambda pipeline: pipeline.backend.run(jobs.Measure()))


def run_without_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """A coroutine that awaits only a `LocalBackend` never suspends, so one step finishes it."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise RuntimeError("the coroutine waited, and so needs an event loop")
