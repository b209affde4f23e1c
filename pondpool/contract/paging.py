"""The rules for pages and for long messages, which every backend follows."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import field
from pondpool.contract.requests import MessageRequest, SessionRequest
from pondpool.contract.rows import (
    Call,
    MessageView,
    Part,
    Session,
    SessionPage,
    Turn,
    speech,
)
from pondpool.contract.scope import ANSWER_BYTES

NEIGHBOUR_CHARS = 2000
SUMMARISED = ("tool_call", "tool_result", "file")
"""The kinds of part that a page shows as one line each."""

_OUTLINE_CHARS = 160
_PREVIEW_CHARS = 160
_MOST_SUMMARIES = 30


def runs_backwards(request: SessionRequest, first: str | None) -> bool:
    """Whether the page is found by its end. `first` is the message that the id names, if any."""
    if request.is_anchored or first:
        return request.before_message_id is not None
    return request.side == "end"


def turn_chars(request: SessionRequest) -> int:
    return _OUTLINE_CHARS if request.outline else ANSWER_BYTES


def room(request: SessionRequest) -> float:
    """A page ends with the message that takes its text past this many characters."""
    return float("inf") if request.whole else ANSWER_BYTES


def page(
    request: SessionRequest,
    session: Session,
    turns: Sequence[Turn],
    *,
    first: str | None,
    above: int,
    total: int,
    subagents: Iterable[Session],
    lead: Iterable[Call] = (),
) -> SessionPage:
    """`turns` are in the order of reading, from a start that has `above` messages before it."""
    backwards = runs_backwards(request, first)
    earlier = above - len(turns) if backwards else above
    return SessionPage(
        session=session,
        turns=tuple(reversed(turns) if backwards else turns),
        earlier=earlier,
        later=total - earlier - len(turns),
        backwards=backwards,
        anchor=None if request.is_anchored else first,
        subagents=() if request.is_anchored else tuple(subagents),
        lead=tuple(lead),
    )


def as_turn(heading: Turn, parts: Sequence[Part], chars: int, *, previews: bool = False) -> Turn:
    """Fill `heading` in with the message as a page shows it."""
    text = speech(parts)
    summaries = [
        replace(part, text=_preview(part) if previews or part.kind == "file" else "")
        for part in parts
        if part.kind in SUMMARISED
    ]
    labels = heading.labels
    if (unlisted := len(summaries) - _MOST_SUMMARIES) > 0:
        labels = (*labels, f"{unlisted} more parts, which pond_get_message shows")
    return replace(
        heading,
        text=text[:chars],
        chars_after=max(len(text) - chars, 0),
        summaries=tuple(summaries[:_MOST_SUMMARIES]),
        labels=labels,
    )


def _preview(part: Part) -> str:
    """A command that is cut says so, lest it be taken for the whole."""
    left_out = len(part.text) - _PREVIEW_CHARS
    is_cut_call = part.kind == "tool_call" and left_out > 0
    return part.text[:_PREVIEW_CHARS] + f" [+{left_out} more chars]" * is_cut_call


def view(
    request: MessageRequest, session: Session, heading: Turn, parts: Sequence[Part]
) -> MessageView:
    """As much of a message, from the offset on, as the answer could hold."""
    total = length(parts)
    if request.offset > total:
        past = f"offset is past the end: {field(request.id)} has {total} characters"
        raise RecallError("invalid", past)
    end = total if request.whole else min(request.offset + ANSWER_BYTES, total)
    shown = tuple(window(parts, request.offset, end))
    target = replace(heading, text=speech(shown), chars_after=total - end)
    return MessageView(session, target, shown, request.offset)


def length(parts: Sequence[Part]) -> int:
    """An offset counts the characters of a message's parts, and one between each two."""
    return max(sum(len(part.text) + 1 for part in parts) - 1, 0)


def window(parts: Iterable[Part], start: int, end: int) -> Iterator[Part]:
    """The parts that lie between two offsets, cut to them."""
    place = 0
    for part in parts:
        if place > end:
            return
        if place + len(part.text) >= start:
            yield replace(part, text=part.text[max(start - place, 0) : end - place])
        place += len(part.text) + 1
