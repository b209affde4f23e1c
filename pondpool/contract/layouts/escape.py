"""Marker lines give an answer its structure. Stored text must never pass for one."""

import re

_RULE_WIDTH = 72
_FIELD_CHARS = 512

_BREAKS = "\n\r\v\f\x1c-\x1e\x85\u2028\u2029"  # all that some reader takes for a line's end
_MARKER = (
    r"--- (?:session )?\[|\.\.\. \d|pond_(?:search|get_session|get_message): |subagents \(\d"
    r"|session \S{1,512} \| |(?:->|<-|=>) \S{1,512} (?:calls )?\[|\[(?:file|note:) "
    r"|\((?:reasoning|injected|summary)\)"
)
_IMITATION = re.compile(rf"[{_BREAKS}](?:[ \t]*+(?=\\*+(?:{_MARKER}))|(?=\\*+(?:key|note): ))")
_NOT_IN_FIELDS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")

ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control characters, and the overrides that reorder text on screen."""


def spelled_out(text: str) -> str:
    """Write as escapes the characters that a screen would obey or hide."""
    return ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def escape(text: str) -> str:
    """Put a backslash before each line that looks like a marker, or like an escaped one."""
    return _IMITATION.sub(_with_backslash, "\n" + text)[1:]


def _with_backslash(found: re.Match[str]) -> str:
    return found[0] + "\\"


def one_line(text: str) -> str:
    return text if text.isprintable() else _NOT_IN_FIELDS.sub(" ", text)


def field(text: str) -> str:
    """Stored text, made fit to stand within a marker line."""
    return one_line(text[:_FIELD_CHARS]).replace("| ", "¦ ").replace(" |", " ¦")


def rule(*fields: str) -> str:
    return f"--- {' | '.join(fields)} ---".ljust(_RULE_WIDTH, "-")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
