"""How any number of processes share one archive. The kernel frees a dead process's locks."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pondpool.config.places import private_folder


@contextmanager
def writing(data: Path) -> Iterator[None]:
    """Be the only writer. Hold it for one batch."""
    with _in_turn(data, "write", "turnstile"):
        yield


@contextmanager
def indexing(data: Path) -> Iterator[None]:
    """Be the index's only writer, and keep the catalog still. It comes after `writing`."""
    with owning_index(data), holding_catalog(data):
        yield


@contextmanager
def owning_index(data: Path) -> Iterator[None]:
    """The first half of `indexing`. Whoever holds it for long must heed `is_index_wanted`."""
    with _in_turn(data, "index", "index-turnstile"):
        yield


@contextmanager
def holding_catalog(data: Path) -> Iterator[None]:
    """The second half: to commit to the catalog, or to read it with no commit in between."""
    with _lock_file(data, "catalog") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_index_wanted(data: Path) -> bool:
    with _lock_file(data, "index-turnstile") as turnstile:
        return not _take_if_free(turnstile)


@contextmanager
def syncing(data: Path) -> Iterator[bool]:
    """Be known as a process that is syncing. Yields whether no other was."""
    with _lock_file(data, "sync") as lock:
        is_alone = _take_if_free(lock)
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield is_alone


@contextmanager
def _in_turn(data: Path, name: str, turnstile_name: str) -> Iterator[None]:
    with _lock_file(data, name) as lock:
        # A waiter holds the turnstile, so a long import cannot take the lock twice running.
        with _lock_file(data, turnstile_name) as turnstile:
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _take_if_free(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _lock_file(data: Path, name: str) -> Iterator[int]:
    descriptor = os.open(private_folder(data / "locks") / name, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
