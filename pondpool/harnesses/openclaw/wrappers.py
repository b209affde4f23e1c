"""Tell what a person wrote from all that OpenClaw puts around it."""

import re

from pondpool.contract.rows import Part
from pondpool.harnesses.wrappers import piece

_TO_BLANK_LINE = r"(?:\n[^\n]+)*+"
_HEADING = r"[^\n]{0,200}(?:\(untrusted[^\n)]{0,200}\):|⟦openclaw:ctx⟧)"
_BLOCK = rf"{_HEADING}(?:\n```json(?:\n(?!```)[^\n]*)*+\n```|{_TO_BLANK_LINE})(?=\n|\Z)"

_OPENINGS = "|".join(
    (
        _BLOCK,
        r"\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,40}\]",
        r"\[(?:Telegram|WhatsApp|Discord|Slack|Signal|iMessage) [^\]\n]*\d\d:\d\d[^\]\n]{0,40}\]",
        r"System(?: \(untrusted\))?: \[\d{4}-[^\n]*",
        r"\[Subagent Context\][^\n]*|\[Subagent Task\]:?",
        r"\[cron:[^\]\n]*\]",
        r"\[Inter-session message\][^\n]*(?:\nThis content was routed[^\n]*)?",
        r"\[Queued messages while agent was busy\]|(?:---\n)?Queued #\d+[^\n]*",
        r"\[Chat messages since your last reply[^\n]*" + _TO_BLANK_LINE,
        r"\[Current message - respond to this\]",
        r'Current message:\n(?:\[Replying to: "(?s:.{0,4000}?)"\]\n)?(?:#\S+ [^\n:]{1,200}:)?',
        r"(?:Task: [^\n|]*\| )?Job ID: [^\n|]*\| Received: [^\n]*",
        r"SECURITY NOTICE: The following content[^\n]*" + _TO_BLANK_LINE,
        r"<<<EXTERNAL_UNTRUSTED_CONTENT[^\n]*(?:\nSource: [^\n]*(?:\n---)?)?",
        r"(?:A new session was started via /new|Read HEARTBEAT\.md if it exists)(?s:.*)",
        r"(?:\[OpenClaw heartbeat poll\]|Pre-compaction memory flush\.)(?s:.*)",
    )
)
_LEADING = rf"(?:{_OPENINGS})\s*"
_TRAILING = (
    r"\n(?:Untrusted context \(metadata"
    r"|Current time: [A-Z][a-z]+day, [^\n]{0,200}(?:UTC|\))(?:\n|\Z)"
    r"|\[message_id: [^\]\n]*\]\Z"
    r"|<<<END_EXTERNAL_UNTRUSTED_CONTENT"
    r"|Begin\. Execute the assigned task"
    r"|This is an unattended scheduled run\.)"
)
_INTERNAL = (
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>(?s:.*?)(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
)
_ANYWHERE = rf"(?m:^){_BLOCK}|{_INTERNAL}"


def unwrap(text: str) -> list[Part]:
    parts: list[Part] = []
    done = 0
    if "(untrusted" in text or "⟦openclaw:ctx⟧" in text or "<<<BEGIN_OPENCLAW" in text:
        for wrapper in re.finditer(_ANYWHERE, text):
            parts += _trim(text[done : wrapper.start()])
            parts += piece("injected", wrapper[0])
            done = wrapper.end()
    parts += _trim(text[done:])
    if len(parts) == 1 and parts[0].kind == "text":
        return [Part("text", text)]
    return parts


def _trim(text: str) -> list[Part]:
    """Peel wrappers from both ends of a text."""
    text = text.strip()
    leading = re.compile(_LEADING)
    start = 0
    while wrapper := leading.match(text, start):
        start = wrapper.end()
    trailer = re.compile(_TRAILING).search(text, max(start - 1, 0))
    end = max(start, trailer.start()) if trailer else len(text)
    return [
        *piece("injected", text[:start]),
        *piece("text", text[start:end]),
        *piece("injected", text[end:]),
    ]
