"""A progress bar that costs nothing unless the work turns out to be slow."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

Report = Callable[[int, int], None]
"""Takes how much is done, and how much there is."""

_QUIET_SECONDS = 0.3


@contextmanager
def show_progress(description: str) -> Iterator[Report]:
    show_at = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
    update: Report | None = None

    def report(done: int, total: int) -> None:
        nonlocal update
        if update is None and time.monotonic() > show_at:
            update = stack.enter_context(_bar(description))
        if update is not None:
            update(done, total)

    with ExitStack() as stack:
        yield report


@contextmanager
def _bar(description: str) -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(description)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
