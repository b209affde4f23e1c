"""Watch with watchfiles, on systems that have no inotify."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from watchfiles import Change, awatch

from pondpool.contract.reports import Watch
from pondpool.service.tasks import open_background
from pondpool.service.watch.changes import Changes, first_missing
from pondpool.service.watch.polling import poll_latest

STEP_MS = 50  # watchfiles wakes this often, even while nothing changes
ARRIVAL_SECONDS = 5.0
MISSES_OPEN_FILES = sys.platform == "darwin"


@asynccontextmanager
async def open_watcher(
    watches: Sequence[Watch], changes: Changes
) -> AsyncIterator[Callable[[], Awaitable[None]]]:
    def find_missing() -> set[str]:
        return {wanted.folder for wanted in watches if first_missing(Path(wanted.folder))}

    missing = find_missing()

    async def await_arrivals() -> None:
        while find_missing() == missing:  # noqa: ASYNC110 - nothing announces them
            await trio.sleep(ARRIVAL_SECONDS)
        changes.lose_track()
        await trio.sleep_forever()

    async with open_background() as background:
        for recursive in (True, False):
            folders = {each.folder for each in watches if each.recursive == recursive} - missing
            if folders:
                await background.start(_follow, folders, recursive, changes)
        if MISSES_OPEN_FILES:
            await background.start(poll_latest, watches, changes)
        yield await_arrivals


async def _follow(
    folders: set[str], recursive: bool, changes: Changes, *, task_status: trio.TaskStatus[None]
) -> None:
    batches = awatch(
        *folders,
        watch_filter=None,
        recursive=recursive,
        step=STEP_MS,
        debounce=STEP_MS,
        rust_timeout=500,  # a cancellation waits for this
        yield_on_timeout=True,  # the only sign that the watch is in place
        ignore_permission_denied=True,
    )
    started = False
    try:
        async for batch in batches:
            if not started:
                started = True
                task_status.started()
            for change, path in batch:
                if not await trio.Path(path).is_dir():
                    changes.add(path)
                elif change is Change.added:
                    changes.lose_track()
    except RuntimeError as error:  # how watchfiles reports the system's refusals
        raise OSError(str(error)) from None
