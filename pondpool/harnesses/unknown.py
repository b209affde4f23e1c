"""Notice conversation in a form that pondpool does not know, so that none is missed in silence.

Harnesses add kinds of bookkeeping with every release. Those are archived without a word.
"""

import re

from pondpool.harnesses.base import BrokenRecord
from pondpool.harnesses.values import Json, string

_SPEAKERS = ("user", "human", "assistant", "model", "agent")
_SPEECH = r"(?i)(?:^|[^a-z])(?:user|human|assistant|message|reply|answer|utterance)(?:$|[^a-z])"
_TEXT_KEYS = ("content", "text", "parts", "message")
_ENVELOPES = ("payload", "data", "message", "item")


def looks_like_speech(entry: Json, depth: int = 2) -> bool:
    """Whether a record names a speaker, or is called a message, and has words in it."""
    kind = string(entry.get("type"))[:200]
    is_attributed = entry.get("role") in _SPEAKERS or re.search(_SPEECH, kind)
    envelopes = [inner for key in _ENVELOPES if type(inner := entry.get(key)) is dict]
    if is_attributed and any(map(_has_words, (entry, *envelopes))):
        return True
    return depth > 0 and any(looks_like_speech(inner, depth - 1) for inner in envelopes)


def unknown_record(kind: object) -> BrokenRecord:
    """The type is named only if it is plainly a name, since a warning must hold no speech."""
    named = f" ({kind})" if re.fullmatch(r"[\w.:/-]{1,60}", string(kind)) else ""
    return BrokenRecord(f"conversation of a kind that this pondpool does not know{named}; upgrade")


def _has_words(value: object, depth: int = 4) -> bool:
    if type(value) is dict:
        return depth > 0 and any(_has_words(value.get(key), depth - 1) for key in _TEXT_KEYS)
    if type(value) is list:
        return depth > 0 and any(_has_words(each, depth - 1) for each in value)
    return bool(string(value).strip())
