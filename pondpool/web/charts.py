"""The shapes of the calendar and of the bar chart. Templates draw them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from pondpool.contract.rows import Spent
from pondpool.contract.views import Spending

_WEEKS = 53
_LEVELS = 4
_COLOURS = 5
_MOST_LABELS = 5


class Day(NamedTuple):
    """A square of the calendar."""

    date: date
    sessions: int
    level: int


class Bar(NamedTuple):
    """Some days' amounts. Each slice is a colour, with its foot and height as percentages."""

    first: date
    last: date
    amount: float
    slices: list[tuple[int, float, float]]
    is_labelled: bool


class Chart(NamedTuple):
    """Stacked bars on a scale that ends at `top`. The last name may stand for all the rest."""

    bars: list[Bar]
    names: list[str]
    top: float


def calendar(days: Iterable[tuple[str, int]]) -> list[list[Day]]:
    """A year's weeks from Monday, up to the last day with a session."""
    counts = {date.fromisoformat(day): count for day, count in days}
    last = min(max(counts, default=date.max), date.today())
    first = last - timedelta(days=last.weekday(), weeks=_WEEKS - 1)
    year = [first + timedelta(days=number) for number in range((last - first).days + 1)]
    most = max(counts.get(day, 0) for day in year) or 1
    squares = [
        Day(day, count, math.ceil(_LEVELS * math.sqrt(count / most)))
        for day in year
        for count in [counts.get(day, 0)]
    ]
    return [squares[start : start + 7] for start in range(0, len(squares), 7)]


def chart(spending: Spending, series: Sequence[Spent], measure: Callable[[Spent], float]) -> Chart:
    """A bar for each step of time, also for those in which nothing was spent."""
    first, last = map(date.fromisoformat, (spending.first_day, spending.last_day))
    length = (last - first).days + 1
    step = spending.step_days
    series = sorted(filter(measure, series), key=measure, reverse=True)
    names = [row.key for row in series[:_COLOURS]]
    colours = {name: number for number, name in enumerate(names)}
    stacks = defaultdict[int, dict[int, float]](lambda: defaultdict(float))
    for number, row in spending.steps:
        stacks[number][colours.get(row.key, _COLOURS)] += measure(row)
    top = _round_up(max((sum(stack.values()) for stack in stacks.values()), default=0))
    count = math.ceil(length / step)
    bars = [
        Bar(
            first=first + timedelta(days=number * step),
            last=first + timedelta(days=min(number * step + step, length) - 1),
            amount=sum(stacks[number].values()),
            slices=_slices(stacks[number], top),
            is_labelled=number % math.ceil(count / _MOST_LABELS) == 0,
        )
        for number in range(count)
    ]
    return Chart(bars, names + ["others"] * (len(series) > _COLOURS), top)


def _slices(stack: dict[int, float], top: float) -> list[tuple[int, float, float]]:
    slices, foot = [], 0.0
    for colour, amount in sorted(stack.items()):
        slices.append((colour, foot, 100 * amount / top))
        foot += 100 * amount / top
    return slices


def _round_up(amount: float) -> float:
    """The next round number whose half is round too."""
    if amount <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(amount))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= amount)
