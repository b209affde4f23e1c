"""What a redaction rule is. Rules read UTF-8 bytes, which spares RE2 all counting of characters."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

MASK = "[redacted]"
QUOTE = r"""(?:\\*["'`])"""
"""Any quote, however often it has been escaped."""
WORD_START = r"(?:\b|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m)"
r"""In escaped text, the `n` of `\n` or the `0` of `%20` would otherwise pass for part of a word."""
SAME_COMMAND = r"""(?:[^\n|;&"']|"[^"\n]*"|'[^'\n]*'|\\\r?\n|&\w)*?"""
"""More of a shell command, but nothing of the next one on its line."""

Span = tuple[int, int]


class Match(Protocol):
    """The part of a regular expression's match that a rule uses."""

    def span(self, group: int = 0, /) -> Span: ...
    def __getitem__(self, group: int, /) -> bytes: ...


Pick = Callable[[bytes, Iterable[Match]], Iterator[Span]]


def first_group(_text: bytes, matches: Iterable[Match]) -> Iterator[Span]:
    return (match.span(1) for match in matches)


def whole_match(_text: bytes, matches: Iterable[Match]) -> Iterator[Span]:
    return (match.span() for match in matches)


def first_group_if(is_secret: Callable[[bytes], object]) -> Pick:
    return lambda _text, matches: (match.span(1) for match in matches if is_secret(match[1]))


class Rule(NamedTuple):
    """A pattern that finds one kind of secret, and how to pick the secret out of a match."""

    pattern: str
    """In RE2's syntax. It must consume what it scans, or many matches would take quadratic time."""
    pick: Pick = first_group
    """From the pattern's matches to the spans to mask."""
    cue: str | None = None
    """A pattern that every match with a secret contains, to stand for it in the first pass.

    That pass is one automaton for all rules, and is slow once RE2 cannot cache its states.
    """
