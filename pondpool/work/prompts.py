"""What a user's words amount to: a task, a rule, an objection, or nothing much."""

import re
from collections.abc import Sequence

from pondpool.contract.rows import SHELL_ESCAPE, Part, speech

_RULE = re.compile(
    r"\b(?:do not|don['’]?t|never|always|must|avoid|instead|no longer|rather than|without"
    r"|stop|remember|not allowed|ruled? out|won['’]t|shouldn['’]t|should not)\b"
)
_REFUSAL = re.compile(
    r"\W*(?:no|nope|wrong|stop|undo|revert)\b(?! (?:problem|worries|need|thanks|the ))"
)
_COMPLAINT = re.compile(
    r" (?:(?:that|this|it)(?:(?:['’]?s| is| was) (?:still )?"
    r"(?:wrong|broken|incorrect|not (?:right|what))"
    r"| (?:did ?n|does ?n)[o'’]?t (?:work|help|fix))|not what i\b|you broke\b"
    r"|still (?:fail|broken|not|does ?n|the same|get|crash|wrong)"
    r"|(?:undo|revert) (?:that|this|it))"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_HANDOVER = re.compile(r"(?i)\s*(?:please )?implement (?:the following|this) plan:\s+")
_HEADING = re.compile(r"(?i)\s*#+ +(?:(?:implementation )?plan(?::| -) +)?(.+)")
_SLASH_COMMAND = re.compile(r"<command-name>\s*(/[^<\s]+)")
_SLIGHT = re.compile(
    r"(?i)[\W\d]*|/[\w:-]+|/(?:models?|mode|think|verbose|reasoning|new|reset|login) \S+"
    r"|(?:(?:hi|hello|hey|there|yes|yeah|yep|no|ok|okay|sure|thanks|please|test|ping|continue"
    r"|proceed|go|on|ahead|do|it|done|exit|quit|clear|ls|pwd|warmup)\b\W*)+"
)


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def sets_rule(text: str) -> bool:
    return _RULE.search(text.lower()) is not None


def objects(text: str) -> bool:
    """Whether a prompt opens by finding fault with what the agent did."""
    words = " ".join(["", *text[:300].lower().split()])  # a leading literal makes the search fast
    return bool(_REFUSAL.match(words) or _COMPLAINT.search(words))


def is_plan(text: str) -> bool:
    """Whether a harness wrote this prompt, to hand the agent's own plan back to it."""
    return _HANDOVER.match(text) is not None


def is_slight(text: str) -> bool:
    """Whether a prompt, such as `hi`, `/model` or `!ls`, says nothing of the session's aim."""
    return text.startswith("!") or (len(text) < 40 and _SLIGHT.fullmatch(text.strip()) is not None)


def asked(parts: Sequence[Part]) -> str:
    """A prompt as the user meant it: with its slash command, and without a plan's preamble."""
    text = speech(parts).strip()
    if handover := _HANDOVER.match(text):
        return text[handover.end() :]
    if text and any(map(_is_shell_escape, parts)):
        return f"!{text}"
    commands = (_SLASH_COMMAND.search(part.text[:500]) for part in parts if part.kind == "injected")
    command = next(filter(None, commands), None)
    return f"{command[1]} {text}" if command and text else text


def _is_shell_escape(part: Part) -> bool:
    return part == SHELL_ESCAPE or (part.kind == "tool_result" and part.call_id is None)


def topic(parts: Sequence[Part]) -> str:
    """What a prompt is about: the heading of a plan, or else all of it."""
    text = asked(parts)
    heading = _HEADING.match(text) if is_plan(speech(parts)) else None
    return heading[1] if heading and len(heading[1].split()) > 1 else text
