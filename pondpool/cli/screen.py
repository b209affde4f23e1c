"""Put lines on a terminal: wrapped between words, and through a pager if they are many."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import click

from pondpool.cli.common import echo, for_terminal

_WIDEST_PROSE = 110
_LEAST_WIDTH = 40


def show(lines: Iterable[str], notes: Sequence[str] = ()) -> None:
    """Print lines that are already safe for a terminal. The notes go to stderr."""
    told = [f"note: {note}" for note in notes]
    for note in told:
        echo(note, err=True)
    rest = iter(lines)
    height = shutil.get_terminal_size().lines
    first = list(islice(rest, height))
    if sys.stdout.isatty() and sum(line.count("\n") + 1 for line in first) >= height:
        everything = chain(map(for_terminal, told), first, rest)  # a pager may hide stderr
        click.echo_via_pager(f"{line}\n" for line in everything)
        return
    for line in chain(first, rest):
        click.echo(line)


def width() -> int | None:
    """None where the output goes to a pipe or a file, whose lines stay as they are."""
    return max(shutil.get_terminal_size().columns, _LEAST_WIDTH) if sys.stdout.isatty() else None


def fitted(text: str, taken: int = 0) -> str:
    """One line of text, cut to the room that is left on its row."""
    room = max((width() or 200) - taken, _LEAST_WIDTH // 2)
    return text if len(text) <= room else text[: room - 1] + "…"


def prose(text: str, indent: str) -> str:
    """Stored text, to the right of our own lines so that it cannot pass for one."""
    return "\n".join(_wrapped(for_terminal(text), indent, width()))


def verbatim(text: str, indent: str) -> str:
    return "\n".join(_wrapped(for_terminal(text), indent, None))


def _wrapped(text: str, indent: str, columns: int | None) -> Iterator[str]:
    """Code, tables and long words stay whole, so that they can be copied."""
    room = min(columns or 0, _WIDEST_PROSE) - len(indent)
    in_code = False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith("```")
        if columns is None or len(line) <= room or in_code or line.startswith(("    ", "\t", "|")):
            yield indent + line
        else:
            pieces = textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False)
            yield from (indent + piece for piece in pieces)
