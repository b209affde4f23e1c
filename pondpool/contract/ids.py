"""The ways in which a caller may name a session. Every store resolves ids by these rules."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import field

SHORT_CHARS = 8

_MOST_LISTED = 20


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
    is_start = len(given) >= SHORT_CHARS and session_id.startswith(given)
    return is_start and "/" not in session_id[len(given) :]


def short_id(whole: str) -> str:
    """The start of a random UUID, which names it well enough. Any other id stays whole."""
    is_random = len(whole) == 36 and whole[8] == "-" and whole[13:15] == "-4"
    return whole[:SHORT_CHARS] if is_random else whole


def ambiguous_short_id(given: str, ids: Sequence[str]) -> RecallError:
    fix = f"give one of {_listed(ids)}"
    return RecallError("invalid", f"{field(given)} names several messages; {fix}")


def ambiguous_session(given: str, ids: Sequence[str]) -> RecallError:
    fix = f"give one of {_listed(ids)}"
    return RecallError("invalid", f"{field(given)} names several sessions; {fix}")


def ambiguous_message(given: str, ids: Sequence[str]) -> RecallError:
    fix = f"give one of these as session_id: {_listed(ids)}"
    return RecallError("invalid", f"several sessions have a message {field(given)}; {fix}")


def not_a_message(given: str) -> RecallError:
    return RecallError("invalid", f"{field(given)} is a session; pond_get_session reads it")


def not_an_anchor(given: str) -> RecallError:
    fix = "take one from a page"
    return RecallError("invalid", f"{field(given)} is no message of this session; {fix}")


def _listed(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - _MOST_LISTED} more" if len(ids) > _MOST_LISTED else ""
    return ", ".join(map(field, ids[:_MOST_LISTED])) + more
