"""Find the commits that a session made, in what git printed."""

import re
from collections.abc import Iterator, Sequence

from pondpool.contract.rows import Part
from pondpool.registry import TOOL_KINDS

Made = tuple[str, str | None, str]
"""A commit's hash as it was printed, its branch, and its subject."""

_SUBJECT_CHARS = 200
_HEADING_CHARS = 400
_COMMAND_CHARS = 2000
_MOST_OPEN = 8
_HASH_END = re.compile(r"\] (?<=[0-9a-f]{7}\] )")  # starting with a literal makes the search fast
# A branch's name may have a mask in it, with brackets of its own.
_ANNOUNCED = re.compile(r"\[(detached HEAD|\S+)(?: \([^)\n]+\))? ([0-9a-f]{7,64})\] (.*)")
_LOGGED = re.compile(
    r"^([0-9a-f]{7,64}) (?:\((?:HEAD -> ([^\s,)]+))?[^)\n]*\) )?(.+)", re.MULTILINE
)
_COMMITS = re.compile(r"\bgit\b[^|;&]{0,200}? commit\b")


def commits_in(parts: Sequence[Part], committing: dict[str, str]) -> list[Made]:
    """`committing` keeps the `git commit` calls that have no result yet, between messages."""
    made: dict[str, Made] = {}
    for part in parts:
        if part.tool_name is None or not _runs_commands(part.tool_name):
            continue
        if part.kind == "tool_result":
            command = committing.pop(part.call_id or "", None)
            found = list(_announced(part.text)) or _logged(part.text, command)
            made |= {commit[0]: commit for commit in found}
        elif " commit" in part.text and part.call_id and _COMMITS.search(part.text):
            if len(committing) >= _MOST_OPEN:
                del committing[next(iter(committing))]
            committing[part.call_id] = part.text[:_COMMAND_CHARS]
    return list(made.values())


def _runs_commands(tool: str) -> bool:
    # Codex and OpenClaw give the output of a slow command through a second tool.
    return TOOL_KINDS.get(tool.lower()) == "shell" or tool in ("write_stdin", "process")


def _announced(output: str) -> Iterator[Made]:
    for end in _HASH_END.finditer(output):
        start = output.rfind("\n", max(end.start() - _HEADING_CHARS, 0), end.start()) + 1
        if (start or end.start() < _HEADING_CHARS) and (found := _ANNOUNCED.match(output, start)):
            branch = None if found[1] == "detached HEAD" else found[1]
            yield found[2], branch, found[3].strip()[:_SUBJECT_CHARS]


def _logged(output: str, command: str | None) -> list[Made]:
    """After `git commit -q`, a line of `git log --oneline` names it by the subject it was given."""
    for found in _LOGGED.finditer(output) if command else ():
        subject = found[3].strip()
        if command and subject and subject.replace('"', '\\"')[:60] in command.replace("\\\\", ""):
            return [(found[1], found[2], subject[:_SUBJECT_CHARS])]
    return []
