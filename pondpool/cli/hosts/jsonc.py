"""JSON with comments and trailing commas, which several clients allow in their settings."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\n]*|/\*(?s:.*?)\*/"
_SPACE = re.compile(r"\s*")


class _Member(NamedTuple):
    """Where a key and its value stand in the text."""

    key: str
    start: int
    value: int
    end: int


def loads(text: str) -> Any:
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else {}


def edited(text: str, keys: Sequence[str], value: object) -> str:
    """Set the value under these keys, or remove it if None. The rest stays to the letter."""
    if not _plain(text).strip():
        text += "\n{}\n" if text.strip() else "{}\n"
    plain = _plain(text)
    opening = plain.index("{")
    for depth, key in enumerate(keys, 1):
        members = list(_members(plain, opening))
        found = next((member for member in reversed(members) if member.key == key), None)
        if found is None:
            for inner in reversed(keys[depth:]):
                value = {inner: value}
            line = f"\n{'  ' * depth}{json.dumps(key)}: {_spelled(value, depth)}"
            after = "," if members else f"\n{'  ' * (depth - 1)}"
            return text[: opening + 1] + line + after + text[opening + 1 :]
        opening = found.value
    assert found is not None
    if value is not None:
        return text[: found.value] + _spelled(value, len(keys)) + text[found.end :]
    return _without(text, found, members)


def _without(text: str, member: _Member, members: list[_Member]) -> str:
    uncommented = _blanked(text, _COMMENT)
    head, tail = text[: member.start], text[member.end :]
    if uncommented[: member.start].rstrip() == head.rstrip():  # no comment ends that line
        head = head.rstrip()
    if uncommented[comma := _past_space(uncommented, member.end)] == ",":
        return head + text[member.end : comma] + text[comma + 1 :]
    if len(members) > 1:
        comma = uncommented.rindex(",", 0, member.start)
        head = head[:comma] + head[comma + 1 :]
    return head + tail


def _plain(text: str) -> str:
    """Blank out what JSON does not allow, so that all else keeps its place."""
    return _blanked(_blanked(text, _COMMENT), r",(?=\s*[}\]])")


def _blanked(text: str, pattern: str) -> str:
    return re.sub(f"({_STRING})|{pattern}", lambda found: found[1] or " " * len(found[0]), text)


def _members(plain: str, opening: int) -> Iterator[_Member]:
    read, at = json.JSONDecoder().raw_decode, opening
    while plain[at] != "}" and plain[start := _past_space(plain, at + 1)] != "}":
        key, end = read(plain, start)
        value = _past_space(plain, plain.index(":", end) + 1)
        _, end = read(plain, value)
        yield _Member(key, start, value, end)
        at = _past_space(plain, end)


def _past_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _spelled(value: object, depth: int) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\n" + "  " * depth)
