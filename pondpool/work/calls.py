"""Steps as the rows that answers carry."""

from collections.abc import Iterable, Iterator
from difflib import unified_diff
from itertools import groupby, islice
from operator import attrgetter

from msgspec.structs import replace

from pondpool.contract.rows import Call, Edit, Part
from pondpool.work.arguments import Change
from pondpool.work.outputs import error_line
from pondpool.work.steps import Step

_COMMAND_CHARS = 2000
_SUBJECT_CHARS = 240
_ERROR_CHARS = 200
_OUTPUT_CHARS = 4000
_MOST_COMPARED = 1000  # lines: comparing takes time that grows with their square


def as_call(step: Step, *, edits: bool = False, bodies: bool = False) -> Call:
    """`bodies` adds what only a person's front has room for: diffs, output and all the command."""
    subject, is_command = step.subject, step.command is not None
    chars = _SUBJECT_CHARS if not is_command else len(subject) if bodies else _COMMAND_CHARS
    call = Call(
        message_id=step.message_id,
        tool=step.tool,
        subject=subject[:chars],
        outcome=step.outcome,
        is_command=is_command,
        chars_after=max(len(subject) - chars, 0),
        call_id=step.call_id,
        result_id=step.result_id,
        error=error_line(step.output)[:_ERROR_CHARS] if step.outcome == "failed" else "",
        edits=tuple(_edits(step.changes, bodies)) if edits else (),
    )
    if not bodies:
        return call
    return replace(call, output=step.output[:_OUTPUT_CHARS], output_chars=len(step.output))


def with_subjects(parts: Iterable[Part]) -> list[Part]:
    """The parts, with each call's arguments reduced to its command or path."""
    return [
        replace(part, text=Step.of(part, "").subject) if part.kind == "tool_call" else part
        for part in parts
    ]


def _edits(changes: Iterable[Change], with_diff: bool) -> Iterator[Edit]:
    for path, pieces in groupby(changes, attrgetter("path")):
        lines = [line for piece in pieces for line in _diff(piece)]
        signs = [line[0] for line in lines]
        yield Edit(path, signs.count("+"), signs.count("-"), "\n".join(lines) if with_diff else "")


def _diff(change: Change) -> list[str]:
    old, new = change.old.splitlines(), change.new.splitlines()
    if min(len(old), len(new)) > _MOST_COMPARED:
        return ["@@", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    # The numbers in a hunk's heading would count from the piece's start, and not from the file's.
    lines = islice(unified_diff(old, new, lineterm=""), 2, None)
    return ["@@" if line.startswith("@@") else line for line in lines]
