"""`pondpool top`"""

import os
import select
import shutil
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from pondpool.cli import lines
from pondpool.cli.common import echo_json, json_option
from pondpool.config import Config, load_config
from pondpool.contract.layouts.escape import counted
from pondpool.health.figures import ASCII_BARS, BARS, archive_summary
from pondpool.health.trends import Trends
from pondpool.service.status import all_running

Watched = dict[int, Trends]


@click.command("top")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 3600),
    default=1,
    show_default=True,
    metavar="SECONDS",
    help="Time between readings.",
)
@click.option("--once", is_flag=True, help="Print one frame, as in a pipe.")
@json_option
def command(interval: float, once: bool, as_json: bool) -> None:
    """Watch every running pondpool of this user. q quits."""
    config = load_config()
    if as_json:
        echo_json({"running": all_running(config)})
    elif once or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        watched = _read(config, {})
        time.sleep(interval if watched else 0)
        click.echo("\n".join(_frame(_read(config, watched))))
    else:
        with suppress(KeyboardInterrupt):
            _show_live(config, interval)


def _show_live(config: Config, interval: float) -> None:
    from rich.live import Live
    from rich.text import Text

    watched: Watched = {}
    with (
        _single_keys() as keyboard,
        Live(screen=True, auto_refresh=False, redirect_stdout=False) as live,
    ):
        while True:
            watched = _read(config, watched)
            frame = "\n".join([*_frame(watched), "", click.style("q quits", dim=True)])
            live.update(Text.from_ansi(frame, no_wrap=True, overflow="crop"), refresh=True)
            pressed, _, _ = select.select(keyboard, [], [], interval)
            if pressed and os.read(pressed[0], 32).lower() in (b"q", b"\x1b", b""):
                return


@contextmanager
def _single_keys() -> Iterator[list[int]]:
    """The descriptors on which a key arrives without waiting for Enter."""
    if not os.isatty(0):
        yield []
        return
    settings = termios.tcgetattr(0)
    tty.setcbreak(0)
    try:
        yield [0]
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, settings)


def _read(config: Config, watched: Watched) -> Watched:
    now = {}
    for process in all_running(config):
        now[process.pid] = watched.get(process.pid) or Trends(process)
        now[process.pid].add(process)
    return now


def _frame(watched: Watched) -> Iterator[str]:
    columns, rows = shutil.get_terminal_size()
    bars = BARS if sys.stdout.encoding.lower().startswith("utf") else ASCII_BARS
    yield f"{time.strftime('%H:%M:%S')}  {counted(len(watched), 'pondpool')} running"
    answering = [trends.latest for trends in watched.values() if trends.latest.responding]
    if answering:
        yield lines.wrapped("archive: ", archive_summary(answering[0].archive))
    # With little room, each process gives up its workers and then all but its rate of calls.
    room = (rows - 4) // max(1, len(watched)) if sys.stdout.isatty() else None
    for trends in watched.values():
        block = ["", *lines.heading(trends.latest)]
        if trends.latest.responding:
            block += trends.lines(columns, bars)
            table = list(lines.workers(trends.latest))
            block += table if room is None or len(block) + len(table) <= room else []
        yield from block[: room and max(3, room)]
