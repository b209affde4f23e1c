"""Notice what changes in the sources' folders."""

import logging
import sys
from collections.abc import Sequence

import trio

from pondpool.contract.reports import Watch
from pondpool.service.watch.changes import Changes

__all__ = ["Changes", "watch"]

logger = logging.getLogger(__name__)


async def watch(
    watches: Sequence[Watch],
    changes: Changes,
    *,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Feed `changes` until cancelled. A missing folder is awaited. Started once all are watched."""
    if sys.platform == "linux":
        from pondpool.service.watch.inotify import open_watcher
    else:
        from pondpool.service.watch.portable import open_watcher

    started = False
    try:
        async with open_watcher(watches, changes) as follow:
            task_status.started()
            started = True
            await follow()
    except OSError as error:
        logger.warning("cannot watch the sources, so only the sync interval applies: %s", error)
        if not started:
            task_status.started()
