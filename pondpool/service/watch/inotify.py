"""Watch with Linux's inotify: one descriptor, no thread, and no wake-up while nothing changes."""

import errno
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import attrs
import trio
from inotify_simple import Event, INotify, flags

from pondpool.contract.reports import Watch
from pondpool.service.watch.changes import BURST_SECONDS, Changes, first_missing

logger = logging.getLogger(__name__)

ARRIVED = flags.CREATE | flags.MOVED_TO
VANISHED = flags.DELETE_SELF | flags.MOVE_SELF | flags.UNMOUNT
CHANGED = ARRIVED | flags.MODIFY | flags.MOVED_FROM | flags.DELETE


@attrs.define
class _Folder:
    """A watched folder, and which of its events matter."""

    path: Path
    files: bool = False  # whether changes to its files count
    recursive: bool = False
    is_root: bool = False
    awaited: set[str] = attrs.Factory(set)  # subfolders whose arrival changes what to watch


@asynccontextmanager
async def open_watcher(
    watches: Sequence[Watch], changes: Changes
) -> AsyncIterator[Callable[[], Awaitable[None]]]:
    with INotify(nonblocking=True) as inotify:
        watcher = _Watcher(inotify, changes)
        for wanted in watches:
            await watcher.add_root(Path(wanted.folder), wanted.recursive)
        yield watcher.follow


class _Watcher:
    """Keeps a watch on each folder of the sources, new ones included."""

    def __init__(self, inotify: INotify, changes: Changes) -> None:
        self._inotify = inotify
        self._changes = changes
        self._folders: dict[int, _Folder] = {}
        self._warned = False

    async def add_root(self, root: Path, recursive: bool) -> None:
        if missing := first_missing(root):
            if folder := self._add(missing.parent, ARRIVED):
                folder.awaited.add(missing.name)
            if first_missing(root) != missing:  # it arrived in between
                self._changes.lose_track()
        elif folder := self._add(root, CHANGED):
            folder.files = folder.is_root = True
            if recursive:
                await self._add_tree(root, is_new=False)

    async def follow(self) -> None:
        while True:
            await trio.lowlevel.wait_readable(self._inotify)
            for event in self._inotify.read(timeout=0):
                await self._note(event)
            await trio.sleep(BURST_SECONDS)  # meanwhile the kernel folds repeated events into one

    async def _note(self, event: Event) -> None:
        folder = self._folders.get(event.wd)
        if event.mask & flags.Q_OVERFLOW:
            self._changes.lose_track()
        elif folder is None or event.name.endswith(".lock"):  # some locks are folders
            pass
        elif event.mask & flags.IGNORED:
            del self._folders[event.wd]
        elif event.mask & VANISHED:
            if folder.is_root or folder.awaited or event.mask & flags.MOVE_SELF:
                self._changes.lose_track()
        elif event.name in folder.awaited:
            self._changes.lose_track()
        elif folder.files and not event.mask & flags.ISDIR:
            self._changes.add(str(folder.path / event.name))
        elif folder.recursive and event.mask & ARRIVED:
            await self._add_tree(folder.path / event.name, is_new=True)
        elif folder.files and event.mask & ARRIVED:
            self._changes.lose_track()  # such as a new agent, which brings folders of its own

    async def _add_tree(self, top: Path, *, is_new: bool) -> None:
        """Watch each folder before listing it, so that no file slips in between."""
        unseen = [top]
        while unseen:
            if folder := self._add(path := unseen.pop(), CHANGED):
                folder.files = folder.recursive = True
                _, subfolders, files = next(os.walk(path), ("", [], []))
                unseen += (path / name for name in subfolders if not (path / name).is_symlink())
                for name in files if is_new else ():
                    self._changes.add(str(path / name))
            await trio.lowlevel.checkpoint()

    def _add(self, path: Path, mask: int) -> _Folder | None:
        try:
            number = self._inotify.add_watch(path, mask | VANISHED | flags.ONLYDIR | flags.MASK_ADD)
        except OSError as error:  # gone again, or unreadable, which sync reports
            if error.errno == errno.ENOSPC and not self._warned:
                self._warned = True
                logger.warning(
                    "too many folders to watch, so some wait for the sync interval; "
                    "raise the sysctl fs.inotify.max_user_watches"
                )
            return None
        return self._folders.setdefault(number, _Folder(path))
