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
    with _lock_file(data, "write") as lock:
        # A waiter holds the turnstile, so a long import cannot take the lock twice running.
        with _lock_file(data, "turnstile") as turnstile:
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def indexing(data: Path) -> Iterator[None]:
    """Keep the catalog still, and be the index's only writer. It comes after `writing`."""
    with _lock_file(data, "index") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def syncing(data: Path) -> Iterator[bool]:
    """Be known as a process that is syncing. Yields whether no other was."""
    with _lock_file(data, "sync") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_alone = True
        except BlockingIOError:
            is_alone = False
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield is_alone


@contextmanager
def _lock_file(data: Path, name: str) -> Iterator[int]:
    descriptor = os.open(private_folder(data / "locks") / name, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
