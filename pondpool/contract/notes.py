"""Notes are sentences that go with an answer. Any step may add one, and every front shows them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from msgspec.structs import replace

from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import one_line
from pondpool.contract.rows import Noted

A = TypeVar("A", bound=Noted)

PARTIAL = "This may be incomplete"
"""Every note that casts doubt on its answer starts with these words."""

_NOTE_CHARS = 1000


def partial_note(reason: str) -> str:
    """The note for an answer that may lack something. `reason` is a clause, with any fix."""
    return f"{PARTIAL}: {reason}."


IMPORTING = partial_note("an import is under way; try again shortly")


def is_partial(notes: Iterable[str]) -> bool:
    return any(note.startswith(PARTIAL) for note in notes)


def with_notes(answer: A, *notes: str) -> A:
    """The answer with these notes after its own, each once."""
    return replace(answer, notes=tuple(dict.fromkeys(answer.notes + notes))) if notes else answer


@contextmanager
def noting_absence(notes: Iterable[str]) -> Iterator[None]:
    """Add the notes to a `not_found` raised inside, since the id may be in what is missing."""
    try:
        yield
    except RecallError as error:
        added = [note for note in notes if note not in error.message]
        if error.code != "not_found" or not added:
            raise
        raise RecallError(error.code, "\n".join([error.message, *note_lines(added)])) from error


def note_lines(notes: Iterable[str]) -> list[str]:
    return [f"note: {one_line(note[:_NOTE_CHARS])}" for note in notes]
