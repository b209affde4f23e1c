"""Write SQL for pond, and get exact rows back through its text tables. Pure.

pond shows at most 100 rows, clips text cells, and escapes them ambiguously; its exports leave
files behind for ever. But it shows a list whole. So a result travels as one list, in base64.
"""

import binascii
import re
from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

import msgspec

from pondpool.backends.pond.binary import TESTED_VERSION
from pondpool.contract.errors import RecallError
from pondpool.contract.times import as_iso

R = TypeVar("R", bound=msgspec.Struct)

_LAST_MOMENT = 9 * 10**12  # a literal is held in nanoseconds, which run out in 2262
_NULL = "~"
_TABLE = re.compile(
    r"1 row\(s\) in [^\n]*\n\+-+\+\n\| packed +\|\n\+-+\+\n(.*)\n\+-+\+\s*", re.DOTALL
)
_LAYOUT = str.maketrans("", "", "| \n")  # a long cell is wrapped over many lines


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def one_of(column: str, texts: Iterable[str]) -> str:
    listed = ", ".join(map(literal, sorted(set(texts))))
    return f"{column} IN ({listed})" if listed else "false"


def moment(milliseconds: int) -> str:
    return f"TIMESTAMP '{as_iso(min(milliseconds, _LAST_MOMENT))}'"


def milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def packed(row: type[msgspec.Struct], query: str) -> str:
    cells = ", ".join(
        f"coalesce(encode(CAST(q.{name} AS VARCHAR), 'base64'), '{_NULL}'), '.'"
        for name in row.__struct_fields__
    )
    return f"SELECT array_agg(concat({cells})) AS packed FROM ({query}) AS q"


def unpacked(row: type[R], table: str) -> list[R]:
    try:
        found = _TABLE.fullmatch(table)
        if found is None:
            raise ValueError("no table")
        listed = found[1].translate(_LAYOUT).removeprefix("[").removesuffix("]")
        rows = [
            dict(zip(row.__struct_fields__, map(_cell, line.split(".")[:-1]), strict=True))
            for line in (listed.split(",") if listed else ())
        ]
        return [msgspec.convert(cells, row, strict=False) for cells in rows]
    except (ValueError, msgspec.ValidationError):
        raise RecallError(
            "unavailable", f"pond's SQL answer has an unknown layout; {TESTED_VERSION} is tested"
        ) from None


def _cell(encoded: str) -> str | None:
    if encoded == _NULL:
        return None
    padded = encoded + "=" * (-len(encoded) % 4)
    return binascii.a2b_base64(padded, strict_mode=True).decode()
