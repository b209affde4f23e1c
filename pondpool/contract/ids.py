"""The ways in which a caller may name a session. Every store resolves ids by these rules."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

_SHORTEST_PREFIX = 8


class Named(Protocol):
    """A session that can be looked up by name."""

    @property
    def session_id(self) -> str: ...

    @property
    def qualified(self) -> str:
        """`id@agent` or `id@harness`, which tells apart two sessions that share an id."""


N = TypeVar("N", bound=Named)


def sessions_named(given: str, starting_with: Callable[[str], Iterable[N]]) -> list[N]:
    """Find sessions by their whole id, else by their qualified id, else by the start of one."""
    found = list(starting_with(given.rpartition("@")[0] or given))
    return (
        [each for each in found if each.session_id == given]
        or [each for each in found if each.qualified == given]
        or [each for each in found if is_short_for(given, each.session_id)]
    )


def is_short_for(given: str, session_id: str) -> bool:
    # A subagent's id is its parent's, a slash and more. It must not make the parent's ambiguous.
    is_start = len(given) >= _SHORTEST_PREFIX and session_id.startswith(given)
    return is_start and "/" not in session_id[len(given) :]
