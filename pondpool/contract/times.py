"""Times as callers write and read them. A day, or a time with no zone, is the user's local one."""

import re
import time
from datetime import date, datetime, timedelta

from pondpool.contract.errors import RecallError, quoted

_LAST_SECOND = 253_402_300_799  # of the year 9999
_AGE = re.compile(r"(\d{1,6})([mhdwy])")
_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

FORMS = (
    "a day (2026-03-02, today, yesterday, monday), a time (2026-03-02T09:00:00Z) "
    "or an age (90m, 3d, 2w)"
)


def start_of(parameter: str, text: str) -> int:
    return _milliseconds(parameter, _absolute(text), timedelta())


def end_of(parameter: str, text: str) -> int:
    """The first millisecond after the day or the time."""
    text = _absolute(text)
    is_day = len(text.strip()) <= len("2026-03-02")
    return _milliseconds(
        parameter, text, timedelta(days=1) if is_day else timedelta(milliseconds=1)
    )


def _absolute(text: str) -> str:
    """Spell out an age or a day's name. A weekday is the latest such day, which may be today."""
    word, today = text.strip().lower(), date.today()
    if age := _AGE.fullmatch(word):
        return as_iso(max(int(time.time()) - int(age[1]) * _SECONDS[age[2]], 0) * 1000)
    days_ago = {"today": 0, "yesterday": 1}
    for number, name in enumerate(WEEKDAYS):
        days_ago[name] = days_ago[name[:3]] = (today.weekday() - number) % 7
    return str(today - timedelta(days=days_ago[word])) if word in days_ago else text


def _milliseconds(parameter: str, text: str, later: timedelta) -> int:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise RecallError("invalid", f"{parameter} must be {FORMS}, not {quoted(text)}") from None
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
