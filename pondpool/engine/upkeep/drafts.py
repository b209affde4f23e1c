"""Write an unredacted file so that it appears whole or not at all."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EEXIST
from pathlib import Path
from typing import BinaryIO

from pondpool.config import Places
from pondpool.files import private_folder


@contextmanager
def new_file(places: Places, target: Path) -> Iterator[BinaryIO]:
    """Open a file that gets its name only if the body succeeds. It never replaces another."""
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        if (nameless := _nameless(target.parent)) is None:
            with _named_draft(places, target) as file:
                yield file
        else:
            with os.fdopen(nameless, "r+b") as file:
                yield file
                _flush(file)
                os.link(f"/proc/self/fd/{nameless}", target.name, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        os.close(folder)


def clear_abandoned(places: Places) -> None:
    """Delete the drafts whose writers were killed. A living writer holds a lock on its own."""
    for pointer in _pointers(places).glob("*"):
        with suppress(OSError), pointer.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            pointer.readlink().unlink()
            pointer.unlink()


def _nameless(folder: Path) -> int | None:
    """Open a file that the system deletes however its writer ends, where the system can."""
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600)
    return None


@contextmanager
def _named_draft(places: Places, target: Path) -> Iterator[BinaryIO]:
    clear_abandoned(places)
    draft = target.absolute().with_name(f"pondpool-{os.urandom(6).hex()}.partial")
    pointer = _pointers(places) / draft.name
    try:
        with os.fdopen(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "r+b") as file:
            with suppress(OSError):  # a full or read-only home is all the more worth a backup
                fcntl.flock(file, fcntl.LOCK_EX)
                private_folder(pointer.parent)
                pointer.symlink_to(draft)
            yield file
            _flush(file)
            if os.path.lexists(target):
                raise FileExistsError(EEXIST, os.strerror(EEXIST))
            draft.rename(target)
    finally:
        for leftover in (draft, pointer):
            with suppress(OSError):
                leftover.unlink()


def _pointers(places: Places) -> Path:
    return places.state / "drafts"


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
