"""Numbers as a person reads them at a glance."""

import math
import time
from collections.abc import Mapping, Sequence

from pondpool.contract.layouts.escape import counted
from pondpool.contract.reports import ArchiveStats

BARS = "▁▂▃▄▅▆▇█"
ASCII_BARS = "_.-:=+*#"


def size(count: float | None) -> str:
    if count is None:
        return "-"
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20)):
        if count >= scale:
            return f"{count / scale:.{int(count < 10 * scale)}f} {unit}"
    return f"{math.ceil(count / 1024)} KiB"


def span(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if 0 < seconds < 1:
        return f"{seconds * 1000:.{int(seconds < 0.01)}f} ms"
    for unit, scale in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * scale:
            return f"{seconds // scale:.0f} {unit}"
    return f"{seconds:.0f} s"


def ago(timestamp: float | None) -> str:
    return "never" if timestamp is None else f"{span(max(0, int(time.time() - timestamp)))} ago"


def archive_summary(stats: ArchiveStats) -> str:
    facts = [
        counted(sum(source.sessions for source in stats.sources), "session"),
        counted(sum(source.messages for source in stats.sources), "message"),
        stats.disk_bytes and size(stats.disk_bytes),
        f"synced {ago(max((s.last_sync for s in stats.sources if s.last_sync), default=None))}",
        stats.importing and "importing",
        stats.embedding_backlog and f"{stats.embedding_backlog} to embed",
    ]
    return ", ".join(str(fact) for fact in facts if fact)


def quantile(share: float, buckets: Mapping[str, int]) -> float | None:
    """From cumulative counts by upper bound, interpolating as Prometheus does."""
    ordered = sorted((float(bound), count) for bound, count in buckets.items())
    if not ordered or not ordered[-1][1]:
        return None
    rank = share * ordered[-1][1]
    low, below = 0.0, 0
    for high, count in ordered:
        if count >= rank and high < math.inf:
            return low + (high - low) * (rank - below) / (count - below)
        if high < math.inf:
            low, below = high, count
    return low


def sparkline(values: Sequence[float], bars: str = BARS) -> str:
    """Scaled from zero, and only zero gets the lowest bar."""
    top = max(values, default=0) or 1
    return "".join(bars[math.ceil(max(0, value) / top * (len(bars) - 1))] for value in values)
