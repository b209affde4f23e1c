"""Say in a few words what an edit did."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from operator import eq
from typing import Any

from pondpool.atoms.episodes import ToolStep

_OLD_AND_NEW = (("old_string", "new_string"), ("oldText", "newText"), ("oldString", "newString"))
_MOST_LINES = 2
_MOST_CHARS = 110
_CONTEXT_WORDS = 3


def small_change(step: ToolStep) -> str | None:
    """Describe an edit, or return None if it is too large to quote."""
    removed: list[str] = []
    added: list[str] = []
    for old, new in _versions(step.arguments):
        before, after = ([line.strip() for line in text.splitlines()] for text in (old, new))
        gone, come = set(before) - set(after), set(after) - set(before)
        removed += (line for line in before if line in gone and _is_code(line))
        added += (line for line in after if line in come and _is_code(line))
    old, new = " ".join(removed), " ".join(added)
    if max(len(removed), len(added)) > _MOST_LINES or max(len(old), len(new)) > _MOST_CHARS:
        return None
    if old and new:
        old, new = _around_difference(old, new)
        return f"replace `{old}` with `{new}`"
    return f"add `{new}`" if new else f"remove `{old}`" if old else None


def _around_difference(old: str, new: str) -> tuple[str, str]:
    """Drop the leading words that both have, but for enough to find the place."""
    before, after = old.split(), new.split()
    shared = sum(1 for _ in takewhile(bool, map(eq, before, after)))
    if shared <= _CONTEXT_WORDS + 1:
        return old, new
    start = shared - _CONTEXT_WORDS
    return " ".join(["…", *before[start:]]), " ".join(["…", *after[start:]])


def _is_code(line: str) -> bool:
    return any(map(str.isalnum, line)) and not line.startswith(("# ", "// "))


def _versions(arguments: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    edits = arguments.get("edits")
    for edit in edits if isinstance(edits, list) else [arguments]:
        for old, new in _OLD_AND_NEW:
            if isinstance(edit, dict) and old in edit:
                yield str(edit[old]), str(edit.get(new, ""))
    if isinstance(patch := arguments.get("input"), str):
        lines = patch.splitlines()
        old, new = ("\n".join(ln[1:] for ln in lines if ln.startswith(sign)) for sign in "-+")
        yield old, new
