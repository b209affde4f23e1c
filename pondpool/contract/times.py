"""Times as callers write and read them. A day, or a time with no zone, is the user's local one."""

import time
from datetime import datetime, timedelta

from pondpool.contract.errors import RecallError, quoted

_LAST_SECOND = 253_402_300_799  # of the year 9999


def start_of(parameter: str, text: str) -> int:
    return _milliseconds(parameter, text, timedelta())


def end_of(parameter: str, text: str) -> int:
    """The first millisecond after the day or the time."""
    is_day = len(text.strip()) <= len("2026-03-02")
    return _milliseconds(
        parameter, text, timedelta(days=1) if is_day else timedelta(milliseconds=1)
    )


def _milliseconds(parameter: str, text: str, later: timedelta) -> int:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise RecallError(
            "invalid",
            f"{parameter} must be a day (2026-03-02) or a time (2026-03-02T09:00:00Z), "
            f"not {quoted(text)}",
        ) from None
    # Callers write the years 1 and 9999 for "no bound", and those overflow in a time zone.
    if not 2 <= moment.year <= 9998:
        return 0 if moment.year == 1 else _LAST_SECOND * 1000
    return round((moment + later).timestamp() * 1000)


def for_marker(milliseconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%SZ", _utc(milliseconds))


def as_iso(milliseconds: int) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', _utc(milliseconds))}.{milliseconds % 1000:03}Z"


def _utc(milliseconds: int) -> time.struct_time:
    return time.gmtime(min(max(milliseconds // 1000, 0), _LAST_SECOND))
