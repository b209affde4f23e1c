"""Turn successive readings of a running pondpool into rates. No I/O."""

from collections import deque
from collections.abc import Iterator

from pondpool.health.figures import quantile, size, span, sparkline
from pondpool.service.status import Running

_KEPT = 200


class Trends:
    """The latest readings of one process, a series for each figure."""

    def __init__(self, first: Running) -> None:
        self.latest = first
        names = ("calls", "failed", "p99", "queued", "memory", "cpu")
        self._series: dict[str, deque[float]] = {name: deque(maxlen=_KEPT) for name in names}

    def add(self, now: Running) -> None:
        before, self.latest = self.latest, now
        seconds = now.uptime_seconds - before.uptime_seconds
        if not (before.responding and now.responding and seconds > 0):
            return
        recent = {le: count - before.durations.get(le, 0) for le, count in now.durations.items()}
        readings = {
            "calls": (now.calls - before.calls) / seconds,
            "failed": (now.failures - before.failures) / seconds,
            "p99": quantile(0.99, recent) or 0,
            "queued": now.queued,
            "memory": now.total_rss_bytes,
            "cpu": _cpu_seconds_between(before, now) / seconds,
        }
        for name, value in readings.items():
            self._series[name].append(value)

    def lines(self, columns: int, bars: str) -> Iterator[str]:
        shown = max(1, columns - 22)
        for name, values in self._series.items():
            figure = _figure(name, values[-1]) if values else "-"
            yield f"  {name:<8}{figure:>9}  {sparkline(list(values)[-shown:], bars)}"


def _cpu_seconds_between(before: Running, now: Running) -> float:
    """By pid, since a worker's count starts again when it is replaced."""
    had = {each.pid: each.cpu_seconds or 0 for each in before.workers}
    workers = (max(0, (each.cpu_seconds or 0) - had.get(each.pid, 0)) for each in now.workers)
    return now.cpu_seconds - before.cpu_seconds + sum(workers)


def _figure(name: str, value: float) -> str:
    match name:
        case "calls" | "failed":
            return f"{value:.1f}/s"
        case "p99":
            return span(value or None)
        case "memory":
            return size(value)
        case "cpu":
            return f"{value:.0%}"
    return f"{value:.0f}"
