"""A progress bar that costs nothing unless the work turns out to be slow."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pondpool.contract.reports import Progress

_QUIET_SECONDS = 0.3


@contextmanager
def show_progress(description: str) -> Iterator[Progress]:
    show_at = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
    update: Progress | None = None

    def report(done: int, total: int) -> None:
        nonlocal update
        if update is None and time.monotonic() > show_at:
            update = stack.enter_context(_bar(description))
        if update is not None:
            update(done, total)

    with ExitStack() as stack:
        yield report


@contextmanager
def _bar(description: str) -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(description)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
