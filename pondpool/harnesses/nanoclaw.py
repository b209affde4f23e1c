"""NanoClaw: Claude Code in a container for each chat group, with people's messages in XML."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pondpool.contract.rows import Part
from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, Unit
from pondpool.harnesses.claude_code.parser import ClaudeCodeParser
from pondpool.harnesses.events import Facts, Message
from pondpool.harnesses.patterns import PatternHarness
from pondpool.harnesses.turns import with_prompts_split
from pondpool.harnesses.values import Json
from pondpool.harnesses.wrappers import Tags, piece

_NOT_SPEECH = Tags(
    ("context", "task", "webhook", "system_response", "quoted_message", "cross-session-context")
)
_MESSAGE = Tags((), typed=("message",))
_FRAME = re.compile(r"</?messages>|<context [^<>]*/>")
_SENDER = re.compile(r'<message [^<>]{0,500}?\bsender="([^"]{1,200})"')


def _spoken(prompt: str) -> list[Part]:
    found = _NOT_SPEECH.split(_FRAME.sub("", prompt))
    rest = "\n".join(part.text for part in found if part.kind == "text")
    said = (piece("text", html.unescape(part.text)) for part in _MESSAGE.split(rest))
    return [*(p for p in found if p.kind != "text"), *(p for parts in said for p in parts)]


class GroupParser(ClaudeCodeParser):
    """Reads Claude Code's lines, whose prompts each hold what one or more people wrote."""

    def read(self, entry: Json) -> None:
        super().read(entry)
        for number, event in enumerate(self.events):
            if isinstance(event, Message) and event.role == "user":
                typed = (part.text for part in event.parts if part.kind == "text")
                names = dict.fromkeys(map(html.unescape, _SENDER.findall("\n".join(typed))))
                self.events[number] = replace(event, sender=", ".join(names) or event.sender)
        self.events = with_prompts_split(self.events, _spoken)


class NanoClaw(PatternHarness):
    """Finds NanoClaw's sessions. A root is its checkout."""

    name = "nanoclaw"
    patterns = tuple(
        f"data/{home}/projects/*/{file}"
        for home in ("v2-sessions/*/.claude-shared", "sessions/*/.claude")
        for file in ("*.jsonl", "*.jsonl.rotated-*", "*/subagents/agent-*.jsonl")
    )
    parser_type = GroupParser

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        _, _, group, _, _, _, *below = map(well_formed, unit.path.relative_to(root).parts)
        # A finished file is renamed, and stays the same stream.
        session_id = below[-1].partition(".jsonl")[0]
        facts = Facts(project=group)  # the working folder is always the container's
        if len(below) > 1:
            session_id = f"{below[0]}/{session_id}"
            facts = replace(facts, source_agent="nanoclaw/subagent", parent_session_id=below[0])
        yield FileStream(session_id=session_id, name=group, facts=facts, path=unit.path)


HARNESS = NanoClaw()
