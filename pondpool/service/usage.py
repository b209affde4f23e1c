"""What a process uses, as psutil measures it."""

from typing import NamedTuple


class Usage(NamedTuple):
    rss_bytes: int
    cpu_seconds: float


def usage_of(pid: int | None) -> Usage | None:
    """None for a worker that is no process of ours, or that has just gone."""
    import psutil  # a service that nobody looks at never needs it

    if pid is None:
        return None
    try:
        process = psutil.Process(pid)
        times = process.cpu_times()
        return Usage(process.memory_info().rss, times.user + times.system)
    except psutil.Error:
        return None
