"""The paths that changed since the last sync."""

import math
from pathlib import Path

import trio

from pondpool.files import is_utf8
from pondpool.service.tasks import Bell

MAX_PATHS = 1000  # past this, looking at everything is as cheap
BURST_SECONDS = 0.01
# SQLite writes its log before the commit shows, and the commit itself raises no event.
COMMIT_SECONDS = 0.5


class Changes:
    """Collects changed paths from a watcher, and hands them to the sync loop in batches."""

    def __init__(self) -> None:
        self._paths: set[str] = set()
        self._logs: set[str] = set()
        self._logs_due = math.inf
        self._lost_track = False
        self._bell = Bell()
        self.waiting_since = math.inf
        """When the oldest change came that has not been taken."""

    def add(self, path: str) -> None:
        if path.endswith(("-shm", ".lock")):  # readers touch these too
            return
        self.waiting_since = min(self.waiting_since, trio.current_time())
        if len(self._paths) >= MAX_PATHS or not is_utf8(path):
            self._lost_track = True
        else:
            self._paths.add(path)
        if path.endswith("-wal"):
            self._logs.add(path)
            self._logs_due = trio.current_time() + COMMIT_SECONDS
        self._bell.ring()

    def lose_track(self) -> None:
        """Anything may have changed, even which folders to watch."""
        self._lost_track = True
        self._bell.ring()

    async def take(self, deadline: float) -> list[str] | None:
        """Wait for changed paths. None means that everything needs a look, as at `deadline`."""
        while not self._lost_track and trio.current_time() < deadline:
            if trio.current_time() >= self._logs_due:
                self._paths |= self._logs
                self._logs, self._logs_due = set(), math.inf
            if self._paths:
                await trio.sleep(BURST_SECONDS)
                paths, self._paths = sorted(self._paths), set()
                self.waiting_since = math.inf
                return paths
            with trio.move_on_at(min(deadline, self._logs_due)):
                await self._bell.wait()
        return None


def first_missing(folder: Path) -> Path | None:
    """The topmost part of `folder` that does not exist yet."""
    return next((part for part in (*reversed(folder.parents), folder) if not _exists(part)), None)


def _exists(folder: Path) -> bool:
    try:
        return folder.is_dir()
    except OSError:
        return False
