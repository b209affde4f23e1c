"""Tell what a person typed from the tags that a harness put around it."""

import re
from collections.abc import Iterable

from pondpool.contract.rows import Part, PartKind


def piece(kind: PartKind, text: str) -> list[Part]:
    """A part for a piece cut from a longer text, unless it is blank."""
    text = text.strip()
    return [Part(kind, text)] if text else []


class Tags:
    """Splits a text at `<tag>…</tag>`. A tag that is never closed is just text."""

    def __init__(self, injected: Iterable[str], typed: Iterable[str] = ()) -> None:
        self._typed = frozenset(typed)
        self._opening = rf"<({'|'.join([*injected, *self._typed])})(?: [^<>\n]{{0,1000}})?>"

    def split(self, text: str) -> list[Part]:
        if "</" not in text:
            return [Part("text", text)] if text and not text.isspace() else []
        parts: list[Part] = []
        done = 0
        unclosed = set()
        for opening in re.finditer(self._opening, text):
            tag, start = opening[1], opening.start()
            if start < done or tag in unclosed or text[start - 1 : start] == "`":
                continue
            closing = text.find(f"</{tag}>", opening.end())
            if closing < 0:
                unclosed.add(tag)
                continue
            parts += piece("text", text[done:start])
            done = closing + len(tag) + 3
            if tag in self._typed:
                parts += piece("text", text[opening.end() : closing])
            else:
                parts.append(Part("injected", text[start:done]))
        return parts + piece("text", text[done:]) if done else [Part("text", text)]
