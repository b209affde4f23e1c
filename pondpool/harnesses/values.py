"""Read values out of JSON that anyone may have written. Only `decode` raises."""

import json
import math
import re
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any
from urllib.parse import unquote

import msgspec

from pondpool.files import well_formed
from pondpool.harnesses.base import BrokenRecord

Json = dict[str, Any]

BLANK = b" \t\r\n\xef\xbb\xbf"
"""White space, and the bytes of a BOM."""
MAX_NAME = 4096
MAX_COUNT = 10**12
"""Low enough that no sum of counts overflows SQLite's integers."""

SKIMMER = json.JSONDecoder(strict=False, parse_int=str)
"""Finds where a value ends within a longer text. It minds no raw line end, and no huge number."""

_LAST_INSTANT = 253_402_000_000_000  # late in 9999, in any time zone

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def decode(record: bytes | str) -> Json:
    """Decode an object whose strings can all be written as UTF-8, or raise `BrokenRecord`."""
    try:
        try:
            value = _decode(record)
        except ValueError:
            value = _decode_leniently(record)
    except RecursionError:
        raise BrokenRecord("the JSON is nested too deeply") from None
    if type(value) is not dict:
        raise BrokenRecord("the JSON is not an object")
    return value


def _decode_leniently(record: bytes | str) -> Any:
    """Allow what real writers leave behind: a BOM, odd bytes, half an emoji, NaN."""
    source = record if isinstance(record, str) else record.decode(errors="replace")
    try:
        value = json.loads(source.strip("\ufeff\0"), strict=False, parse_int=_integer)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        if error.doc.startswith("\ufffd", error.pos):
            reason = "Expecting UTF-8"
        raise BrokenRecord(f"not JSON: {reason} at character {error.pos + 1}") from None
    return _scrub(value)


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) < 100 else digits


def _scrub(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, list):
        return list(map(_scrub, value))
    if isinstance(value, dict):
        return dict(zip(map(well_formed, value), map(_scrub, value.values()), strict=True))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def embedded(value: object) -> Json:
    """An object, whether given as such or as JSON inside a string; else an empty one."""
    if not isinstance(value, str | bytes):
        return mapping(value)
    try:
        return decode(value)
    except BrokenRecord:
        return {}


def mapping(value: object) -> Json:
    return value if type(value) is dict else {}


def sequence(value: object) -> list[Any]:
    return value if type(value) is list else []


def string(value: object) -> str:
    return value if type(value) is str else ""


def name(value: object) -> str | None:
    """An id, a path or a title: short and not empty."""
    if type(value) is str:
        return value if 0 < len(value) <= MAX_NAME and "\0" not in value else None
    return str(value) if type(value) is int and 0 <= value < 2**64 else None


def base_name(path: str) -> str:
    """The end of a path that may have been written on any system."""
    return path.rpartition("/")[2].rpartition("\\")[2]


def path_in(uri: object) -> str | None:
    """The path in a `file:` URI, or in an editor's URI of a remote folder."""
    path = unquote(string(uri).partition("://")[2].partition("/")[2])
    return name(path if path[1:2] == ":" else path and f"/{path}")  # Windows's starts with a drive


def as_text(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    if type(value) is str:
        return value
    return "" if value is None else _encode(value).decode()


def count(value: object) -> int:
    if type(value) is int:
        return value if 0 <= value < MAX_COUNT else 0
    return int(amount(value) or 0)


def amount(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < MAX_COUNT and type(value) is not bool else None


def is_error_code(value: object) -> bool:
    """Whether a process's exit code, as a number or as text, says that it failed."""
    return value not in (None, 0, "0")


def instant(value: object) -> int | None:
    """Read an ISO 8601 or epoch time as epoch milliseconds. No zone means UTC."""
    if type(value) is str:
        if value[4:5] != "-" and re.fullmatch(r"[0-9]{9,20}(\.[0-9]+)?", value):
            return _since_epoch(float(value) if "." in value else int(value))
        try:
            return _milliseconds(datetime.fromisoformat(value.upper()))
        except ValueError:
            return None
    return _since_epoch(value) if type(value) is int or type(value) is float else None


def _milliseconds(moment: datetime) -> int | None:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    result = round(moment.timestamp() * 1_000_000) // 1000
    return result if 0 < result < _LAST_INSTANT else None


def _since_epoch(number: float) -> int | None:
    """The size tells seconds, milliseconds, microseconds and nanoseconds apart."""
    if not 0 < number < 1e20:
        return None
    if number < 1e11:
        return round(number * 1000)
    while number >= 1e14:
        number //= 1000
    return int(number)


def digest(*values: object) -> str:
    """Sixteen hex digits that stand for these JSON values."""
    return blake2b(_encode(values), digest_size=8).hexdigest()
