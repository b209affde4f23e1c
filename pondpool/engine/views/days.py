"""Local days, for times in bulk."""

from datetime import date
from functools import lru_cache

QUARTER_MS = 900_000  # no local day starts within a quarter of an hour

_LAST_QUARTER = 253_370_764_800_000 // QUARTER_MS  # of the year 9998


def day_of(milliseconds: int) -> date:
    return _day(milliseconds // QUARTER_MS)


@lru_cache(maxsize=1 << 15)
def _day(quarter: int) -> date:
    return date.fromtimestamp(min(max(quarter, 0), _LAST_QUARTER) * QUARTER_MS // 1000)
