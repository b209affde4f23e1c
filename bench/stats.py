"""Summaries of samples."""

import math
from collections.abc import Iterable, Sequence
from typing import Self

from msgspec import Struct


def percentile(values: Iterable[float], percent: float) -> float:
    """The nearest-rank percentile: always a value that was seen, or NaN when none was."""
    ordered = sorted(values)
    if not ordered:
        return math.nan
    return ordered[max(0, math.ceil(percent * len(ordered) / 100) - 1)]


def interval(outcomes: Sequence[bool]) -> tuple[float, float]:
    """Wilson's 95% interval for the share that are true."""
    count, share, z = len(outcomes), sum(outcomes) / len(outcomes), 1.96
    middle = share + z * z / (2 * count)
    half = z * math.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
    return (middle - half) / (1 + z * z / count), (middle + half) / (1 + z * z / count)


class Latency(Struct, frozen=True):
    count: int
    p50_ms: float
    p99_ms: float
    max_ms: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Self:
        return cls(len(seconds), *(1000 * percentile(seconds, p) for p in (50, 99, 100)))

    def __str__(self) -> str:
        return f"{self.p50_ms:,.1f} / {self.p99_ms:,.1f}" if self.count else "no answers"
