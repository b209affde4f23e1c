"""Notice writes to files that stay open, which macOS reports only once they are closed.

Codex keeps its transcript open, and SQLite its log.
"""

import heapq
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import trio

from pondpool.contract.reports import Watch
from pondpool.service.watch.changes import Changes

POLL_SECONDS = 1.0
POLLS_PER_SWEEP = 30
MOST_POLLED = 100
_CLOCK_SLACK_NS = 2_000_000_000  # a file's time may be rounded down

Stamps = dict[str, tuple[int, int]]
"""The time and size of each file."""


async def poll_latest(
    watches: Sequence[Watch], changes: Changes, *, task_status: trio.TaskStatus[None]
) -> None:
    """Look at the files that were last written often, and now and then at all the others."""
    swept = time.time_ns()
    polled = _latest(await trio.to_thread.run_sync(_sweep, watches))
    task_status.started()
    while True:
        for _ in range(POLLS_PER_SWEEP):
            await trio.sleep(POLL_SECONDS)
            found = await trio.to_thread.run_sync(_stamps, polled)
            _report(found, polled, changes)
            polled = found
        since, swept = swept - _CLOCK_SLACK_NS, time.time_ns()
        found = await trio.to_thread.run_sync(_sweep, watches)
        _report({path: at for path, at in found.items() if since <= at[0]}, polled, changes)
        polled = _latest(found)


def _report(found: Stamps, before: Stamps, changes: Changes) -> None:
    for path, stamp in found.items():
        if before.get(path) != stamp:
            changes.add(path)


def _latest(found: Stamps) -> Stamps:
    return {path: found[path] for path in heapq.nlargest(MOST_POLLED, found, key=found.__getitem__)}


def _sweep(watches: Sequence[Watch]) -> Stamps:
    return _stamps(path for watch in watches for path in _files(watch))


def _files(watch: Watch) -> Iterator[str]:
    for folder, _, names in os.walk(watch.folder):
        yield from (f"{folder}/{name}" for name in names)
        if not watch.recursive:
            return


def _stamps(paths: Iterable[str]) -> Stamps:
    found = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 - making a Path costs more than the call
            found[path] = (status.st_mtime_ns, status.st_size)
    return found
