"""What the two kinds of atom share: their sentence, and how commands and goals go into it."""

import re
from collections.abc import Iterable

from pondpool.atoms.slots import general, general_command
from pondpool.work.scripts import Command

_FILLER = re.compile(
    r"(?i)^(?:\W*\b(?:ok|okay|now|then|please|great|good|thanks|alright|yes|yeah|so|and|hey"
    r"|let'?s|can you|could you)\b)+\W*"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_SLOT = re.compile(r"<[A-Z]+>[.\w]*")
_NAMED_BRANCH = re.compile(r"\b(into|onto|from) (?!the|this|that|a\b|my)[\w'-]+ branch\b")
_CONTENT_WORD = re.compile(r"[a-z]{3,}")
_VAGUE = frozenset(("the", "and", "for", "run", "with", "this", "that", "all", "file", "files"))


def sentence(situation: str, goal: str, action: str, why: str | None = None) -> str:
    labelled = {"Situation": situation, "Goal": goal, "Action": action, "Why": why}
    return " ".join(f"{label}: {text.rstrip('.:! ')}." for label, text in labelled.items() if text)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit].rsplit(" ", 1)[0] + " …"


def command_line(commands: Iterable[Command]) -> str:
    lines = dict.fromkeys(shortened(general_command(command), 120) for command in commands)
    return f"`{' && '.join(lines)}`"


def as_goal(request: object, commands: Iterable[Command]) -> str | None:
    """Reword a request as a goal, if it is short and speaks of what the commands did."""
    if not isinstance(request, str) or not 0 < len(request) <= 160:
        return None
    done = _stems(" ".join(map(general_command, commands)))
    clauses = (general(_FILLER.sub("", each)) for each in _SENTENCE_END.split(request))
    goal = max(clauses, key=lambda clause: len(done & _stems(clause))).rstrip(".!?")
    if " " not in goal or len(goal) > 80 or done.isdisjoint(_stems(goal)):
        return None
    goal = _NAMED_BRANCH.sub(r"\1 <BRANCH>", goal)
    return goal if goal[:2].isupper() else goal[0].lower() + goal[1:]


def _stems(text: str) -> set[str]:
    return {
        word[:4]
        for word in _CONTENT_WORD.findall(_SLOT.sub("", text).lower())
        if word not in _VAGUE
    }
