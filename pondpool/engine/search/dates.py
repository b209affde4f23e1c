"""The days that a query names, in the user's local time."""

import re
from datetime import date, datetime, time, timedelta

from msgspec import Struct

from pondpool.contract.times import WEEKDAYS

DAY_MS = 86_400_000

_MONTHS = "january february march april may june july august september october november december"
_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS.split(), 1)}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_DAYS_IN = {"day": 1, "week": 7, "month": 30}

_MONTH = f"(?P<month>{'|'.join([*_MONTHS.split(), 'sept', *_NUMBERS])})\\b\\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r",? ?(?P<year>(?:19|20)\d\d)\b"
# Most exact first. Compiled on first use, as most queries name no date.
_CALENDAR = (
    r"\b(?P<year>(?:19|20)\d\d)[-/年](?P<month>\d\d?)[-/月](?P<day>\d\d?)(?!\d)",
    rf"\b{_DAY}(?: of)? {_MONTH}(?:{_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:{_YEAR})?",
    rf"\b{_MONTH}{_YEAR}",
    rf"\b(?:in|during|of|last|early|late|mid)[ -]{_MONTH}",
    rf"\b(?:in|during|of){_YEAR}",
)
_AGO = rf"\b(\d{{1,3}}|{'|'.join(_COUNTS)}) (day|week|month)s? ago\b"
_HINTS = frozenset(
    [*_MONTHS.split(), *_NUMBERS, *WEEKDAYS, "sept", "ago", "today", "yesterday", "week", "month"]
)
_HINT = re.compile(r"[a-z]+|\d{4}")


class Span(Struct, frozen=True):
    """A span of time in epoch milliseconds. The end is exclusive."""

    start: int
    end: int


def named_span(query: str, now: int) -> Span | None:
    text = query.lower()
    if not any(word in _HINTS or word.isdigit() for word in _HINT.findall(text)):
        return None
    today = datetime.fromtimestamp(now / 1000).date()
    try:
        days = _on_calendar(text, today) or _from_today(text, today)
        return Span(_midnight(days[0]), _midnight(days[1])) if days else None
    except (ValueError, OverflowError):  # 31 February
        return None


def _on_calendar(text: str, today: date) -> tuple[date, date] | None:
    found = next(filter(None, (re.search(pattern, text) for pattern in _CALENDAR)), None)
    if found is None:
        return None
    named = found.groupdict()
    year = int(named.get("year") or today.year)
    if "month" not in named:
        return date(year, 1, 1), date(year + 1, 1, 1)
    month = _NUMBERS.get(named["month"][:3]) or int(named["month"])
    first = date(year, month, int(named.get("day") or 1))
    if first > today and not named.get("year"):
        first = first.replace(year=year - 1)
    return first, first + timedelta(1) if "day" in named else _next_month(first)


def _from_today(text: str, today: date) -> tuple[date, date] | None:
    def back(start: int, end: int) -> tuple[date, date]:
        return today - timedelta(start), today - timedelta(end - 1)

    if found := re.search(_AGO, text):
        unit = _DAYS_IN[found[2]]
        days = unit * (_COUNTS.get(found[1]) or int(found[1]))
        return back(days + unit // 2, days - unit // 2)
    if found := re.search(rf"\b(?:on|last) ({'|'.join(WEEKDAYS)})\b", text):
        days = (today.weekday() - WEEKDAYS.index(found[1])) % 7 or 7
        return back(days, days)
    last_month = (today - timedelta(today.day)).day
    spans = {
        "yesterday": (1, 1),
        "today": (0, 0),
        "this week": (today.weekday(), 0),
        "last week": (today.weekday() + 7, today.weekday() + 1),
        "this month": (today.day - 1, 0),
        "last month": (today.day - 1 + last_month, today.day),
    }
    return next((back(*days) for words, days in spans.items() if words in text), None)


def _next_month(first: date) -> date:
    return (first + timedelta(31)).replace(day=1)


def _midnight(day: date) -> int:
    return int(datetime.combine(day, time()).timestamp() * 1000)
