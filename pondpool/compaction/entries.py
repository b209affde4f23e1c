"""Write one line about one message."""

import re
import time
from collections.abc import Sequence

from pondpool.compaction.messages import ChatMessage
from pondpool.policy.redaction import Redactor
from pondpool.work.prompts import sentences, sets_rule
from pondpool.work.steps import Step

_COMPLAINT = re.compile(r"error|exception|fatal|fail|not found|denied|cannot")
_WRAPPING = re.compile(
    r"^[^\n]{0,80}(?:\(untrusted[^\n]{0,80}\):|⟦openclaw:ctx⟧)\n(?:```.*?\n```|(?:[^\n]+\n)*)"
    r"|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
    r"|^\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,20}\] ",
    re.MULTILINE | re.DOTALL,
)
# The host wraps a summary in <summary> tags, and models obey markers such as <|im_start|>.
_TAG = re.compile(r"<(?=[/|<]|\s*(?:summary|system))", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def iso_time(milliseconds: int) -> str:
    """Format a time, rounded down so that a page which starts there includes the message."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(milliseconds // 1000))


def quote(text: str, limit: int) -> str:
    """Make one code span of at most `limit` characters, which nothing in `text` can end."""
    words = " ".join(_COLOUR.sub("", text[: limit * 4]).split())
    if len(words) > limit - 2 or len(text) > limit * 4:
        words = words[: limit - 3].rstrip() + "…"
    words = _UNSEEN.sub("\ufffd", _TAG.sub("‹", words)).replace("`", "'")
    return f"`{words or '(empty)'}`"


class Entries:
    """Writes a summary's lines. It redacts before it cuts, so no piece of a secret gets through."""

    def __init__(self, redactor: Redactor, limit: int) -> None:
        self._redact = redactor.redact
        self._limit = limit

    def prompt(self, message: ChatMessage) -> tuple[str, str, bool]:
        """Return a brief entry, a full one, and whether they hold a rule that the user set."""
        text = self._redact(message.text)
        text = _WRAPPING.sub("", text).strip() or text
        label = self._stamped("user", message)
        if not sets_rule(text):
            return self._line(label, text, self._limit // 2), self._line(label, text), False
        if len(label) + len(text) > self._limit - 6:
            opening, *rest = sentences(text)
            rules = [sentence for sentence in rest if sets_rule(sentence)]
            if rules:
                third = self._limit // 3
                text = " … ".join([opening[:third], *dict.fromkeys(rules)])
        entry = self._line(label, text)
        return entry, entry, True

    def speech(self, message: ChatMessage) -> str:
        label = "assistant" if message.role == "assistant" else "host"
        return self._line(label, self._redact(message.text))

    def earlier_summary(self, message: ChatMessage) -> list[str]:
        lines = self._redact(message.text).splitlines()
        return [self._line("earlier", line.lstrip("#- ")) for line in lines if line.strip()]

    def step(self, step: Step, result: ChatMessage | None) -> str:
        if result is None:
            return self._line("called", self._describe(step))
        if step.outcome != "ok":
            return self.failure(step, result, step.outcome)
        return self._pair("called", self._describe(step), self._redact(result.text))

    def failure(self, step: Step, result: ChatMessage, label: str) -> str:
        text = self._redact(result.text)
        if found := _COMPLAINT.search(text.lower()):
            text = text[text.rfind("\n", 0, found.start()) + 1 :]
        return self._pair(self._stamped(label, result), self._describe(step), text)

    def files(self, paths: Sequence[str]) -> list[str]:
        lines: list[str] = []
        for path in map(self._redact, paths):
            width = self._limit - len("- changed: ``")
            span = quote(path if len(path) <= width else "…" + path[1 - width :], width + 2)
            if lines and len(lines[-1]) + len(span) + 2 <= self._limit:
                lines[-1] += f", {span}"
            else:
                lines.append(f"- changed: {span}")
        return lines

    def _describe(self, step: Step) -> str:
        return self._redact(f"{step.tool} {step.subject}")

    def _stamped(self, label: str, message: ChatMessage) -> str:
        if message.timestamp is None or self._limit < 120:
            return label
        return f"{iso_time(message.timestamp)} {label}"

    def _line(self, label: str, text: str, limit: int | None = None) -> str:
        start = f"- {label}: "
        return start + quote(text, max((limit or self._limit) - len(start), 20))

    def _pair(self, label: str, action: str, outcome: str) -> str:
        start = f"- {label}: "
        start += quote(action, (self._limit - len(start)) // 2) + " → "
        return start + quote(outcome, self._limit - len(start))
