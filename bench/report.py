"""What every benchmark ends with: a Markdown table, JSON beside it, and an exit status."""

import contextlib
import gc
import os
import platform
import re
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import click
import msgspec
import psutil
import trio

from bench.driver import Tally

T = TypeVar("T")


class Row(msgspec.Struct, frozen=True):
    measure: str
    cells: list[str]
    target: str = ""
    met: bool | None = None
    """None where there is no target, or the run lacks what it would take to judge."""


class Table(msgspec.Struct, frozen=True):
    heading: str
    columns: list[str]
    rows: list[Row]

    def __str__(self) -> str:
        verdicts = {True: "met", False: "**missed**", None: ""}
        lines = [[self.heading, *self.columns, "Target", "Verdict"]]
        lines += [[row.measure, *row.cells, row.target, verdicts[row.met]] for row in self.rows]
        if not any(row.target for row in self.rows):
            lines = [line[:-2] for line in lines]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


class Report:
    def __init__(self, name: str, folder: Path) -> None:
        self._stem = folder / name
        folder.mkdir(parents=True, exist_ok=True)
        self._load_at_start = os.getloadavg()[0]

    def plot_path(self, topic: str) -> Path:
        return self._stem.with_name(f"{self._stem.name}-{topic}.png")

    def finish(
        self,
        tables: Sequence[Table],
        figures: object,
        problems: Sequence[str],
        notes: Sequence[str] = (),
    ) -> None:
        """Only a wrong or lost answer fails a benchmark. A missed target is a finding."""
        load = f"load average {self._load_at_start:.1f} before, {os.getloadavg()[0]:.1f} after"
        notes = [*notes, f"{_machine()}; {load}"]
        text = "\n\n".join([*map(str, tables), "\n".join(f"- {note}" for note in notes)])
        whole = {"notes": notes, "problems": problems, "tables": tables, "figures": figures}
        self._stem.with_suffix(".json").write_bytes(msgspec.json.encode(whole))
        self._stem.with_suffix(".md").write_text(text + "\n")
        click.echo(text)
        say(f"wrote {self._stem}.json and .md")
        if problems:
            listed = "".join(f"\n  {problem!r}" for problem in problems[:10])
            raise click.ClickException(f"not every answer was right:{listed}")


def problems_in(tallies: Iterable[Tally]) -> list[str]:
    return [problem for tally in tallies for problem in tally.problems]


def say(progress: str) -> None:
    click.echo(progress, err=True)


def run(main: Callable[[], Awaitable[T]]) -> T:
    """`trio.run`, with our own errors taken out of their groups so that click can print them."""
    gc.freeze()  # or a full collection of the vocabulary would show up as a slow answer
    try:
        return trio.run(main)
    except BaseExceptionGroup as group:
        first: BaseException | None = group.subgroup((click.ClickException, KeyboardInterrupt))
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        if first is None:
            raise
        raise first from None


@contextlib.contextmanager
def workspace(kept: Path | None = None) -> Iterator[Path]:
    """A folder for corpora and stores: the given one, or one that goes with the block."""
    if kept:
        yield kept
    else:
        with tempfile.TemporaryDirectory(prefix="pondpool-bench-") as folder:
            yield Path(folder)


def _machine() -> str:
    processor = platform.machine()
    with contextlib.suppress(OSError):
        if named := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{os.cpu_count()} cores of {processor}, {memory:.0f} GiB, {system}"
