"""The views that backends take of a message's parts: its speech, and its whole body."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from pondpool.contract.layouts.escape import escape, field
from pondpool.contract.rows import ANSWER_BYTES, Part, Turn

NEIGHBOUR_CHARS = 2000
_PREVIEW_CHARS = 160
_MOST_SUMMARIES = 30
_SUMMARISED = ("tool_call", "tool_result", "file")


def speech(parts: Iterable[Part]) -> str:
    return "\n".join(part.text for part in parts if part.kind == "text")


def as_turn(
    heading: Turn, parts: Sequence[Part], *, chars: int = ANSWER_BYTES, previews: bool = False
) -> Turn:
    """Fill `heading` in with the message as a transcript shows it."""
    text = speech(parts)
    summaries = [
        replace(part, text=part.text[:_PREVIEW_CHARS] if previews or part.kind == "file" else "")
        for part in parts
        if part.kind in _SUMMARISED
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


def as_window(heading: Turn, whole_body: str, offset: int) -> Turn:
    """Fill `heading` in with as much of the body, from `offset`, as any answer could hold."""
    end = offset + ANSWER_BYTES
    return replace(heading, text=whole_body[offset:end], chars_after=max(len(whole_body) - end, 0))


def body(parts: Iterable[Part]) -> str:
    """Every part in full, escaped. A message's `offset` counts characters of this."""
    return "\n".join(line for part in parts for line in _in_full(part))


def part_line(part: Part) -> str:
    if part.kind == "file":
        return f"  [file {field(part.text)}]"
    call = f"{field(part.tool_name or '?')} [{field(part.call_id or '?')}]"
    if part.kind == "tool_call":
        return f"  -> {call}"
    return f"  <- {call} ({'failed' if part.is_failure else 'ok'})"


def _in_full(part: Part) -> Iterator[str]:
    if part.kind == "text":
        yield escape(part.text)
        return
    is_summarised = part.kind in _SUMMARISED
    yield part_line(part) if is_summarised else f"  ({part.kind})"
    if part.text and part.kind != "file":
        indent = " " * (5 if is_summarised else 2)
        yield escape(indent + part.text.replace("\n", "\n" + indent))
