"""The answers of `pond_get_session` and `pond_get_message`."""

from collections.abc import Iterable, Iterator, Sequence

from pondpool.contract.layouts.calls import call_lines, headed, run_line
from pondpool.contract.layouts.escape import counted, escape, field, one_line, rule
from pondpool.contract.notes import note_lines
from pondpool.contract.paging import SUMMARISED, length
from pondpool.contract.rows import Call, MessageView, Part, Session, SessionPage, ToolDetail, Turn
from pondpool.contract.times import for_marker

_MOST_SUBAGENTS = 25
_PAGE_KEY = (
    "key: a message is role | time | message id; -> is a tool call, but those between messages "
    "are left out. pond_get_message expands one."
)
_KEYS = {
    "none": _PAGE_KEY,
    "summary": (
        "key: a message is role | time | message id; -> is a run of tool calls, which this tool "
        "lists given its [id] and tools=calls. pond_get_message expands any id."
    ),
    "calls": (
        "key: a message is role | time | message id; -> is a tool call, and <- its error. "
        "pond_get_message expands any id."
    ),
}
_THREAD_KEY = "key: > marks the message asked for; -> is a tool call, and <- its result."


def page(answer: SessionPage, scope: str, *, outline: bool, next_call: Call | None = None) -> str:
    """`next_call` is the first of those that were left out to make the page fit."""
    turns = answer.turns
    lines = [_page_heading(answer, scope, "prompt" if outline else "message")]
    if answer.anchor:
        lines.append(f"note: {field(answer.anchor)} is a message id - the page starts there.")
    lines += [*note_lines(answer.notes), _KEYS[answer.tools]]
    if turns and answer.earlier:
        lines.append(
            f"... {answer.earlier} earlier messages; "
            f"pass before_message_id={field(turns[0].message_id)} to page up"
        )
    lines += _work(answer.lead, answer.tools)
    for number, turn in enumerate(turns, 1):
        lines += _outlined(number, turn) if outline else _turn(number, turn, answer.tools)
        lines += _work(turn.calls, answer.tools)
    if next_call:
        lines.append(_more_calls(answer, field(next_call.message_id)))
    lines.append(_footer(answer.session))
    if turns and answer.later:
        lines.append(
            f"... {answer.later} later messages; "
            f"pass after_message_id={field(turns[-1].message_id)} to page down"
        )
    elif answer.lead and answer.later and not next_call:
        lines.append(
            f"... {answer.later} later messages; "
            f"pass after_message_id={field(answer.lead[-1].message_id)} to page down"
        )
    lines += _subagents(answer.subagents)
    return "\n".join(lines)


def _work(calls: Sequence[Call], tools: ToolDetail) -> Iterator[str]:
    if tools == "calls":
        for call in calls:
            yield from call_lines(call)
    elif calls:
        yield run_line(calls)


def _more_calls(answer: SessionPage, holder: str) -> str:
    first = (answer.lead or answer.turns)[0].message_id
    how = "pond_get_message has them all, in" if field(first) == holder else "read on with"
    return f"... 1 or more calls omitted (response budget); {how} id={holder}"


def _page_heading(answer: SessionPage, scope: str, noun: str) -> str:
    start = f"pond_get_session: session {field(answer.session.session_id)}"
    shown = len(answer.turns)
    total = answer.earlier + shown + answer.later
    if not shown:
        return f"{start}, none of its {counted(total, noun)} on this page. Scope: {field(scope)}."
    if shown == total:
        return f"{start}, {counted(total, noun)}."
    return f"{start}, {noun}s {answer.earlier + 1}-{answer.earlier + shown} of {total}."


def _subagents(children: tuple[Session, ...]) -> Iterator[str]:
    if children:
        yield f"\nsubagents ({len(children)}) - pond_get_session reads each:"
    for child in children[-_MOST_SUBAGENTS:]:
        yield f"  {field(child.session_id)} | {field(child.source_agent)}"
    if (older := len(children) - _MOST_SUBAGENTS) > 0:
        yield f"... {older} older subagents; pond_search lists them by source_agent and date"


def thread(answer: MessageView, omitted: int = 0) -> str:
    target = answer.target
    message_id, session_id = field(target.message_id), field(answer.session.session_id)
    lines = [
        f"pond_get_message: thread around {message_id} in session {session_id} "
        f"(context -{len(answer.before)}/+{len(answer.after)}).",
        *note_lines(answer.notes),
        _THREAD_KEY,
    ]
    for number, turn in enumerate(answer.before, 1):
        lines += _turn(number, turn)
    lines += _heading(f"[{len(answer.before) + 1}] >", target)
    lines.append("\n".join(line for part in answer.parts for line in _in_full(part)))
    for number, turn in enumerate(answer.after, len(answer.before) + 2):
        lines += _turn(number, turn)
    lines.append(_footer(answer.session))
    if omitted:
        lines.append(
            f"... {counted(omitted, 'neighbour')} omitted (response budget); "
            f"pond_get_session reads on from id={message_id}"
        )
    if target.chars_after:
        lines.append(
            f"... {target.chars_after} more chars of {message_id}; "
            f"pass offset={answer.offset + length(answer.parts)} to read on"
        )
    return "\n".join(lines)


def part_line(part: Part) -> str:
    """The line that stands for a part, or above its text. Speech has none."""
    if part.kind == "file":
        return f"  [file {field(part.text)}]"
    if part.kind not in SUMMARISED:
        return f"  ({part.kind})"
    call = f"{field(part.tool_name or '?')} [{field(part.call_id or '?')}]"
    if part.kind == "tool_call":
        return f"  -> {call}"
    return f"  <- {call} ({'failed' if part.is_failure else 'ok'})"


def _in_full(part: Part) -> Iterator[str]:
    if part.kind == "text":
        yield escape(part.text)
        return
    yield part_line(part)
    if part.text and part.kind != "file":
        indent = " " * (5 if part.kind in SUMMARISED else 2)
        yield escape(indent + part.text.replace("\n", "\n" + indent))


def own_lines(turn: Turn, tools: ToolDetail) -> list[Part]:
    """The parts of a turn that get a line each. Where calls are shown, they stand for the rest."""
    return [part for part in turn.summaries if tools == "none" or part.kind == "file"]


def remarks(sender: str | None, labels: Iterable[str]) -> Iterator[str]:
    if said := "; ".join([f"from {sender}", *labels] if sender else labels):
        yield f"  [note: {field(said)}]"


def _heading(mark: str, turn: Turn) -> Iterator[str]:
    yield "\n" + rule(f"{mark} {turn.role}", for_marker(turn.timestamp), field(turn.message_id))
    yield from remarks(turn.sender, turn.labels)


def _turn(number: int, turn: Turn, tools: ToolDetail = "none") -> Iterator[str]:
    yield from _heading(f"[{number}]", turn)
    if turn.text:
        yield escape(turn.text)
    if turn.chars_after:
        yield (
            f"... {turn.chars_after} more chars; "
            f"pond_get_message with id={field(turn.message_id)} reads it whole"
        )
    for part in own_lines(turn, tools):
        preview = part.text if part.kind == "tool_call" else one_line(part.text)
        yield headed(part_line(part), "" if part.kind == "file" else preview)


def _outlined(number: int, turn: Turn) -> Iterator[str]:
    yield from _heading(f"[{number}]", turn)
    rest = f" [+{turn.chars_after} more chars]" if turn.chars_after else ""
    yield escape(" ".join(turn.text.split()) + rest)


def _footer(session: Session) -> str:
    fields = (session.session_id, session.source_agent, session.project)
    return f"\nsession {' | '.join(map(field, fields))}"
