"""The messages of Cursor's three stores."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from pondpool.contract.rows import Part, Role
from pondpool.harnesses.json_parser import blocks, result_text
from pondpool.harnesses.turns import TurnParser, usage_of
from pondpool.harnesses.values import Json, as_text, digest, mapping, name, string
from pondpool.harnesses.wrappers import piece

_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
_TIME = re.compile(r"<timestamp>\w+, (\w+ \d+, \d+, \d+:\d+ [AP]M) \(UTC([+-]\d+)?(?::(\d+))?\)")
WORKSPACE = re.compile(r"^Workspace Path: (.+)", re.MULTILINE)
_MARK = re.compile(r"^\[(Thinking|Tool call|Tool result)\](.*)((?:\n[ \t].*)*)", re.MULTILINE)
_ARGUMENT = re.compile(r"^ +(\w+): (.*)", re.MULTILINE)
_HIDDEN = "[REDACTED]"
"""It stands where a transcript leaves reasoning out."""


class CursorParser(TurnParser):
    """Reads a transcript's lines, the editor's bubbles and the CLI's blobs."""

    def head(self, head: Json) -> None:
        self.clock(head.get("createdAt"))
        self.title(head.get("name"))
        self.seen.model = name(mapping(head.get("modelConfig")).get("modelName"))

    def item(self, key: str, item: Json) -> None:
        if item.get("type") in (1, 2):
            self._bubble(key, item)
        elif "writer" in item:
            text = string(item.get("text")).replace("\r\n", "\n").partition("\n")[2]
            if item["writer"] == "user":
                self.say(key, "user", self.typed(text))
            else:
                self.say(key, "assistant", self._written_out(key, text))
        elif item.get("role") in ("user", "assistant", "tool"):
            content = (mapping(item.get("message")) or item).get("content")
            parts = [p for block in blocks(content) for p in self._block(key, item["role"], block)]
            if parts:
                self.say(key, item["role"], parts)

    def typed(self, text: str) -> list[Part]:
        start, end = text.find("<user_query>"), text.rfind("</user_query>")
        around = text[:start] if 0 <= start < end else text
        self._read_time(around)
        if workspace := WORKSPACE.search(around):
            self.work_in(workspace[1].strip())
        if query := _QUERY.match(text, max(start, 0)):
            return piece("text", query[1]) + piece("injected", around + text[query.end() :])
        return piece("injected" if text.lstrip().startswith("<") else "text", text)

    def _written_out(self, key: str, text: str) -> list[Part]:
        """Read an answer in a text transcript, whose calls have their arguments indented."""
        said, *marked = _MARK.split(text)
        parts = piece("text", said)
        for mark, line, below, after in zip(*[iter(marked)] * 4, strict=True):
            if mark == "Thinking":
                parts += piece("reasoning", line + below)
            elif mark == "Tool call":
                parts.append(self.use(key, None, line.strip(), dict(_ARGUMENT.findall(below))))
            elif below.strip():
                parts.append(self.result(None, below.strip(), False, name(line.strip())))
            parts += piece("text", after)
        return parts

    def _read_time(self, text: str) -> None:
        if found := _TIME.search(text):
            hours, minutes = int(found[2] or 0), int(found[3] or 0)
            with suppress(ValueError, OverflowError):
                zone = timezone(timedelta(hours=hours, minutes=-minutes if hours < 0 else minutes))
                moment = datetime.strptime(found[1], "%b %d, %Y, %I:%M %p").replace(tzinfo=zone)
                self.clock(moment.timestamp())

    def _block(self, key: str, role: Role, block: Json) -> list[Part]:
        call, tool = block.get("toolCallId"), name(block.get("toolName"))
        if block.get("type") == "tool-call":
            return [self.use(key, call, tool, block.get("args", block.get("input")))]
        if block.get("type") == "tool-result":
            failed = block.get("isError") is True
            return [self.result(call, result_text(block.get("result")), failed, tool)]
        if role == "assistant" and block.get("type") == "text":
            return piece("text", string(block.get("text")).rstrip().removesuffix(_HIDDEN))
        return self.anthropic_parts(key, role, [block])

    def _bubble(self, key: str, bubble: Json) -> None:
        self.clock(bubble.get("createdAt"))
        parts = piece("text", string(bubble.get("text")))
        if bubble["type"] == 1:
            self.say(key, "user", parts)
            return
        parts = piece("reasoning", string(mapping(bubble.get("thinking")).get("text"))) + parts
        call = mapping(bubble.get("toolFormerData"))
        call_id = call.get("toolCallId") or self.id_of(key)
        if tool := name(call.get("name")):
            parts.append(self.use(key, call_id, tool, call.get("rawArgs") or call.get("params")))
        spent = mapping(bubble.get("tokenCount"))
        model = mapping(bubble.get("modelInfo")).get("modelName") or self.seen.model
        counts = (spent.get("inputTokens"), spent.get("outputTokens"), 0, 0)
        self.say(
            key, "assistant", parts, model=model, usage=usage_of(self.id_of(key), model, counts)
        )
        failed = call.get("status") in ("error", "cancelled")
        if tool and (call.get("result") or failed):
            result = self.result(call_id, as_text(call.get("result") or call.get("error")), failed)
            self.say(digest(key, "result"), "tool", [result])
