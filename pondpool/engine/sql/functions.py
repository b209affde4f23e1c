"""The functions that pond's SQL has and SQLite lacks. Bad JSON gives NULL, not an error."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import apsw
import msgspec

_WORD = re.compile(r"[^\W_]+")
_MISSING = object()
_TIME_CHARS = len("2026-03-02T09:00:05.000Z")


def register(db: apsw.Connection) -> None:
    scalars: dict[str, tuple[int, Callable[..., Any]]] = {
        "contains_tokens": (2, contains_tokens),
        "json_get": (-1, json_get),
        "json_get_string": (-1, json_get_string),
        "json_get_int": (-1, json_get_int),
        "json_get_float": (-1, lambda *path: _as(float, _follow(*path))),
        "json_get_bool": (-1, lambda *path: _as(bool, _follow(*path))),
        "json_array_contains": (-1, json_array_contains),
    }
    for name, (arity, function) in scalars.items():
        db.create_scalar_function(name, function, arity, deterministic=True)
    db.create_aggregate_function("any_value", AnyValue, 1)
    db.create_collation("instant", compare_times)


def compare_times(left: str, right: str) -> int:
    """Compare ISO times. As text, `T09:00:05.000Z` would sort before `T09:00:05Z`."""
    left, right = _as_stored(left), _as_stored(right)
    return (left > right) - (left < right)


def contains_tokens(text: object, words: object) -> bool | None:
    if text is None or words is None:
        return None
    text, wanted = str(text), _words(str(words))
    # The substring test is far cheaper than splitting, and rules out most rows.
    return all(word in text for word in wanted) and wanted <= set(_WORD.findall(text))


def json_get(*path: object) -> str | None:
    value = _follow(*path)
    return None if value is _MISSING else msgspec.json.encode(value).decode()


def json_get_string(*path: object) -> str | None:
    value = _follow(*path)
    if value is None or value is _MISSING:
        return None
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def json_get_int(*path: object) -> int | None:
    number = _as(int, _follow(*path))
    return number if number is not None and -(2**63) <= number < 2**63 else None


def json_array_contains(*arguments: object) -> bool | None:
    """Look for a value in an array, given (json, value) or pond's (json, '$.a.b', value)."""
    if len(arguments) < 2:
        return None
    document, *path, wanted = arguments
    keys = [key for step in path for key in re.findall(r"[^$.\[\]]+", str(step))]
    items = _follow(document, *keys)
    return wanted in items if isinstance(items, list) else None


class AnyValue:
    """The aggregate `any_value`, which gives the first value that is not NULL."""

    value: Any = None

    def step(self, *values: Any) -> None:
        if self.value is None:
            (self.value,) = values

    def final(self) -> Any:
        return self.value


def _as_stored(text: str) -> str:
    if len(text) == _TIME_CHARS and text[-1] == "Z" and text[10] == "T":
        return text
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return text
    return moment.isoformat(timespec="milliseconds") + "Z"


@lru_cache(8)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


def _follow(document: object = None, *keys: object) -> object:
    if not isinstance(document, str | bytes):
        return _MISSING
    try:
        value = msgspec.json.decode(document)
        for key in keys:
            if not isinstance(value, dict | list):
                return _MISSING
            value = value[str(key)] if isinstance(value, dict) else value[int(str(key))]
    except (ValueError, LookupError, RecursionError):
        return _MISSING
    return value


def _as(kind: type, value: object) -> Any:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        return None
