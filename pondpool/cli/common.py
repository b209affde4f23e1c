"""What commands share. They report a failure by raising `RecallError` or `ConfigError`."""

import json
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click
import msgspec

from pondpool.contract.layouts.escape import ACTIVE, spelled_out
from pondpool.contract.reports import Progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_QUIET_SECONDS = 0.3


def for_terminal(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return spelled_out(text)


def echo(text: str, *, err: bool = False) -> None:
    click.echo(for_terminal(text), err=err)


def echo_json(value: object) -> None:
    try:
        text = msgspec.json.encode(value, enc_hook=str).decode()
    except UnicodeEncodeError:  # a path that is not UTF-8, whose odd bytes are escaped below
        text = json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False)
    escaped = ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    click.echo(escaped.encode())  # as bytes: JSON is UTF-8 in any locale


def interrupt_on_stop() -> None:
    """Take a request to stop as Ctrl-C, so that a half-written file is deleted on the way out."""
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)


@contextmanager
def show_progress(description: str) -> Iterator[Progress]:
    """A bar that costs nothing unless the work turns out to be slow."""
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
