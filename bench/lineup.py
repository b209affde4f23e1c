"""Figures of several subjects side by side. The first is ours, and the targets are about it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

from bench.report import Row, Table
from bench.subjects import Subject

F = TypeVar("F")


class Lineup(Generic[F]):
    def __init__(self, kinds: Sequence[type[Subject]], figures: Mapping[str, F]) -> None:
        self._names = [kind.name for kind in kinds]
        self.figures = figures
        self.ours = figures[self._names[0]]

    def row(
        self, measure: str, show: Callable[[F], object], target: str = "", met: bool | None = None
    ) -> Row:
        """`show` returns None for a figure that a subject does not have."""
        shown = {name: show(figures) for name, figures in self.figures.items()}
        cells = [shown.get(name, "absent") for name in self._names]
        return Row(measure, ["n/a" if cell is None else str(cell) for cell in cells], target, met)

    def at_most(self, read: Callable[[F], float], share: float, peer: type[Subject]) -> bool | None:
        """Whether our figure is within that share of the peer's, or None without the peer."""
        if peer.name not in self.figures:
            return None
        return read(self.ours) <= share * read(self.figures[peer.name])

    def table(self, heading: str, rows: Sequence[Row]) -> Table:
        return Table(heading, self._names, list(rows))


def all_of(*verdicts: bool | None) -> bool | None:
    """One miss decides. Otherwise a part that could not be judged leaves the whole unjudged."""
    return False if False in verdicts else None if None in verdicts else True


def describe(subject: Subject) -> str:
    absence = subject.absence()
    return f"{subject.name} is absent: {absence}" if absence else subject.version()
