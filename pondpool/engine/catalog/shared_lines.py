"""Find the whole records on a line that is not one record.

A writer that is killed leaves a record with no line end, or half of one. The next record that is
appended then shares its line.
"""

import re

from pondpool.harnesses.values import SKIMMER, embedded

_GAP = " \t\r\0"
_GAPS = re.compile(f"[{_GAP}]*")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# Backwards, a quote inside a string is followed by its backslash.
_BACKWARD_TOKEN = re.compile(r'"(?:[^"]++|"\\)*+(?:"|\Z)|[{}]')


def split_line(line: bytes) -> list[bytes]:
    """Split a line into the whole records at its start, the torn rest, and those at its end."""
    text = line.decode("latin-1")  # a character for each byte, so that nothing is altered
    leading, start = _leading(text)
    trailing, end = _trailing(text, start)
    torn = text[start:end].strip(_GAP)
    if trailing and _awaits_a_value(torn) and not _is_record(trailing[0]):
        inner = trailing.pop(0)
        torn = text[start : text.index(inner, end) + len(inner)]
    return [piece.encode("latin-1") for piece in (*leading, torn, *trailing) if piece]


def _leading(text: str) -> tuple[list[str], int]:
    records: list[str] = []
    start = _skip_gap(text, 0)
    while text.startswith("{", start):
        try:
            end = SKIMMER.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            break
        records.append(text[start:end])
        start = _skip_gap(text, end)
    return records, start


def _trailing(text: str, start: int) -> tuple[list[str], int]:
    """Find the records at a line's end. Reading backwards takes one pass, wherever the tear is."""
    backwards = text[start:][::-1]
    records: list[str] = []
    done = _skip_gap(backwards, 0)
    while backwards.startswith("}", done) and (end := _opening_brace(backwards, done)):
        record = backwards[done:end][::-1]
        if not embedded(record.encode("latin-1")):
            break
        records.append(record)
        done = _skip_gap(backwards, end)
    return records[::-1], len(text) - done


def _opening_brace(backwards: str, start: int) -> int | None:
    depth = 0
    for token in _BACKWARD_TOKEN.finditer(backwards, start):
        depth += {"}": 1, "{": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    return None


def _skip_gap(text: str, start: int) -> int:
    gap = _GAPS.match(text, start)
    return gap.end() if gap else start


def _awaits_a_value(torn: str) -> bool:
    """Whether the torn record stops before a value, so that the next object may be that value."""
    return torn.endswith((":", ",", "[")) and '"' not in _STRING.sub("", torn)


def _is_record(text: str) -> bool:
    return {"type", "timestamp"} <= embedded(text.encode("latin-1")).keys()
