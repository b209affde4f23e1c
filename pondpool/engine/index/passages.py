"""Which text of a message is searched, and as what."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from pondpool.contract.rows import Part
from pondpool.registry import TOOL_KINDS

WHOLE_CHARS = 64_000
"""Up to this much of a message is indexed as it stands."""
DISTINCT_CHARS = 256_000
"""Of a longer message's middle, each distinct word is indexed, up to this many characters."""

_WINDOW_CHARS = 1_000_000
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_RECALL_TOOL = re.compile(
    r"(?:^|[^a-zA-Z])(?:pond_(?:search|get_session|get_message|sql)|(?:retrieve|extract)_atoms)$"
)
_RECALL_COMMAND = re.compile(
    r"""(?:"|[;&|(/] ?|\\n|^)pond(?:pool)?'?(?: --no-chats)?"""
    r" (?:search|session|message|brief|report|why|sql|atoms) "
)
_RECALL_ANSWERS = ("pond_search: ", "pond_get_session: ", "pond_get_message: ")
_SEPARATORS = str.maketrans(dict.fromkeys(',;"{}[]()<>|', " "))  # minified text has no spaces
_NO_DIGITS = str.maketrans("", "", "0123456789")
_NO_HEX = str.maketrans("", "", "0123456789abcdefABCDEF")
_TROUBLE = re.compile(r"rror|ERROR|[Ff]ail|FAIL|[Ee]xception|[Ff]atal|FATAL|panic|[Ww]arn|WARN")


def is_speech(part: Part) -> bool:
    return part.kind == "text"


def is_recall(part: Part) -> bool:
    """Whether this is a call of our own tools or their answer, which only repeat history."""
    if part.kind not in ("tool_call", "tool_result"):
        return False
    if part.tool_name and _RECALL_TOOL.search(part.tool_name):
        return True
    if part.kind == "tool_result":
        return part.text.startswith(_RECALL_ANSWERS)
    return (
        "pond" in part.text
        and TOOL_KINDS.get((part.tool_name or "").lower()) == "shell"
        and _RECALL_COMMAND.search(part.text) is not None
    )


def searched(parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if part.kind != "injected" and not is_recall(part)]


def passage(part: Part) -> str:
    """Return a part as a person would read it: no JSON quoting, no terminal colours."""
    text = part.text
    if part.kind == "tool_call" and text.startswith(("{", "[")):
        try:
            text = "\n".join(_values(msgspec.json.decode(text)))
        except (msgspec.DecodeError, RecursionError):
            return text
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def capped(text: str) -> str:
    """Bound what one message costs, and yet keep a line deep in a long log findable."""
    if len(text) <= WHOLE_CHARS:
        return text
    head = text.rfind(" ", WHOLE_CHARS // 2, WHOLE_CHARS * 3 // 4) + 1 or WHOLE_CHARS * 3 // 4
    tail = text.rfind(" ", -WHOLE_CHARS // 2, -WHOLE_CHARS // 4) + 1 or -WHOLE_CHARS // 4
    trouble: dict[str, None] = {}
    distinct: list[str] = []
    for window in _windows(text, head, len(text) + tail):
        if sum(map(len, trouble)) < WHOLE_CHARS // 4:
            trouble |= dict.fromkeys(filter(_TROUBLE.search, window.splitlines()))
        distinct = _thinned([*distinct, *window.translate(_SEPARATORS).split()])
    kept = ("\n".join(trouble)[: WHOLE_CHARS // 4], " ".join(distinct))
    return "\n".join((text[:head], *kept, text[tail:]))


def _windows(text: str, start: int, end: int) -> Iterator[str]:
    """Cut a huge text into windows: a list of all its words would take ten times its size."""
    while start < end:
        limit = start + _WINDOW_CHARS
        stop = end if limit >= end else text.rfind("\n", start, limit) + 1
        stop = stop or text.rfind(" ", start, limit) + 1 or limit
        yield text[start:stop]
        start = stop


def _thinned(words: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(words))
    if sum(map(len, distinct)) + len(distinct) <= DISTINCT_CHARS:
        return distinct
    # Counters, times and ids make most of a long log's distinct words: keep one of each shape,
    # and let base64 go first.
    by_length = sorted({_shape(word): word for word in distinct}.values(), key=len)
    return " ".join(by_length)[:DISTINCT_CHARS].split()


def _shape(word: str) -> str:
    return word if word.translate(_NO_DIGITS) == word else f"0{word.translate(_NO_HEX)}"


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _values(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
