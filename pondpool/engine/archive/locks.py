"""How any number of processes share one archive.

The kernel frees a dead process's locks, but not those of one that is stopped, as by Ctrl-Z. So a
holder writes its pid into the lock's file, and a waiter says whom it waits for, or gives up.
"""

import fcntl
import itertools
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from pondpool.contract.reports import Holder
from pondpool.files import private_folder

_NEEDED_BY_A_BATCH = ("catalog", "index", "index-turnstile", "write", "turnstile")
_PID_BYTES = 12
_CHECK_HOLDER_SECONDS = 0.25
_QUIET_SECONDS = 2.0

_patience: ContextVar[float | None] = ContextVar("patience", default=None)


class Blocked(Exception):
    """A wait for a lock was given up, as `impatient` allows."""

    def __init__(self, holder: Holder) -> None:
        super().__init__(holder)
        self.holder = holder


@contextmanager
def impatient(seconds: float | None) -> Iterator[None]:
    """Raise `Blocked` behind a stopped process, or after waiting `seconds` for the write lock.

    With None, as outside this block, a wait has no limit.
    """
    token = _patience.set(seconds)
    try:
        yield
    finally:
        _patience.reset(token)


def writing(data: Path) -> AbstractContextManager[None]:
    """Take the write lock, for one batch."""
    return _in_turn(data, "write", "turnstile")


@contextmanager
def indexing(data: Path) -> Iterator[None]:
    """Take the index lock, and keep others from committing to the catalog. Take `writing` first."""
    with owning_index(data), holding_catalog(data):
        yield


def owning_index(data: Path) -> AbstractContextManager[None]:
    """Take the index lock alone. Whoever holds it for long must poll `is_index_wanted`."""
    return _in_turn(data, "index", "index-turnstile")


def holding_catalog(data: Path) -> AbstractContextManager[None]:
    """Take the catalog lock: to commit to the catalog, or to read it with no commit between."""
    return _holding(data, "catalog", behind=["catalog"])


def embedding(data: Path) -> AbstractContextManager[None]:
    """Take the lock on the vectors. Take any other lock first."""
    return _in_turn(data, "vectors", "vectors-turnstile")


def is_index_wanted(data: Path) -> bool:
    with _lock_file(data, "index-turnstile") as turnstile:
        return not _take_if_free(turnstile)


@contextmanager
def syncing(data: Path) -> Iterator[bool]:
    """Tell other processes that this one is syncing. Yield whether it is the only one."""
    with _lock_file(data, "sync") as lock:
        is_alone = _take_if_free(lock)
        # This fails only while another makes the test above, and that one is known then.
        _take_if_free(lock, fcntl.LOCK_SH)
        yield is_alone


def stopped_holder(data: Path) -> Holder | None:
    """Find the process, if any, that keeps every import waiting until it is resumed or ended."""
    return next(
        (holder for holder in _holders(data, _NEEDED_BY_A_BATCH) if holder.is_stopped), None
    )


@contextmanager
def _in_turn(data: Path, name: str, turnstile: str) -> Iterator[None]:
    with ExitStack() as held:
        # A waiter holds the turnstile, so a long import cannot take the lock twice running.
        with _holding(data, turnstile, behind=[name, turnstile]):
            held.enter_context(_holding(data, name, behind=[name]))
        yield


@contextmanager
def _holding(data: Path, name: str, behind: Sequence[str]) -> Iterator[None]:
    with _lock_file(data, name) as lock:
        if not _take_if_free(lock):
            _wait(data, lock, behind)
        _write_pid(data, name, str(os.getpid()))
        try:
            yield
        finally:
            _write_pid(data, name, "")


def _wait(data: Path, lock: int, behind: Sequence[str]) -> None:
    """Poll for the lock: a blocking `flock` could neither name the holder nor give up."""
    patience, began = _patience.get(), time.monotonic()
    # Later locks are waited for in the middle of a batch, whose work should not be thrown away.
    limit = patience if patience is not None and "write" in behind else math.inf
    named = None
    for looks in itertools.count(1):
        while (waited := time.monotonic() - began) < looks * _CHECK_HOLDER_SECONDS:
            time.sleep(min(0.001 + waited / 50, 0.05))
            if _take_if_free(lock):
                return
        holder = stopped_holder(data) if "write" in behind else None
        holder = holder or max(_holders(data, behind), key=lambda h: h.is_stopped, default=None)
        if holder is None:
            continue
        if patience is not None and (holder.is_stopped or waited > limit):
            raise Blocked(holder)
        if holder != named and (holder.is_stopped or waited > _QUIET_SECONDS):
            named = holder
            _announce(holder)


def _announce(holder: Holder) -> None:
    import logging

    import psutil

    is_our_helper = any(child.pid == holder.pid for child in psutil.Process().children())
    if holder.is_stopped or not is_our_helper:
        logging.getLogger(__name__).warning("waiting for %s", holder)


def _holders(data: Path, names: Sequence[str]) -> Iterator[Holder]:
    for name in names:
        with suppress(OSError, ValueError):  # there is no such file, or nobody has signed it
            with (data / "locks" / name).open("rb") as file:
                pid = int(file.read(_PID_BYTES))
                if _take_if_free(file.fileno(), fcntl.LOCK_SH):
                    continue  # its holder was killed
            yield Holder(pid, _is_stopped(pid))


def _is_stopped(pid: int) -> bool:
    import psutil  # only a process that meets a held lock pays for this

    try:
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False


def _write_pid(data: Path, name: str, text: str) -> None:
    # A lock must work on a full disk too, where `forget` makes room.
    with suppress(OSError), (data / "locks" / name).open("r+b", buffering=0) as file:
        file.write(text.ljust(_PID_BYTES).encode())


def _take_if_free(lock: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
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
