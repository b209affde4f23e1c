"""The tree of entries that pi writes, and that OpenClaw writes too."""

import re

from pondpool.contract.rows import Part, PartKind, Role
from pondpool.harnesses.base import BrokenRecord
from pondpool.harnesses.events import Facts, FileUse, Message, Speaker, Usage
from pondpool.harnesses.json_parser import (
    JsonParser,
    attachment,
    blocks,
    content_digest,
    is_spoken,
    result_text,
    speaker,
)
from pondpool.harnesses.values import (
    Json,
    amount,
    as_text,
    base_name,
    count,
    digest,
    is_error_code,
    mapping,
    name,
    string,
)
from pondpool.harnesses.wrappers import Tags, piece

_TAGS = Tags(["skill"])
_FILE_START = r'(?m)^<file name="[^"\n]{1,4096}">'
_SUMMARIES = ("compaction", "branch_summary", "compactionSummary", "branchSummary")


class EntryParser(JsonParser):
    """Reads pi's entries. OpenClaw's parser overrides what differs."""

    passed_over = ("custom", "context_edit")

    def read(self, entry: Json) -> None:
        kind = entry.get("type")
        message = mapping(entry.get("message")) or entry
        self.clock(entry.get("timestamp"), message.get("timestamp"))
        if kind == "session":
            self.header(entry)
            return
        entry_id = name(entry.get("id")) or self.positional_id()
        self.seen.branches.follow(entry_id, entry.get("parentId"))
        if kind == "message" or speaker(message):
            self.message(entry_id, entry, message)
        else:
            self.other(entry_id, entry)

    def header(self, entry: Json) -> None:
        parent = name(entry.get("parentSession")) or name(entry.get("branchedFrom"))
        self.events.append(
            Facts(
                created_at=self.seen.time or None,
                parent_session_id=self.id_in(parent) if parent else None,
            )
        )
        self.work_in(entry.get("cwd"))

    @staticmethod
    def id_in(path: str) -> str:
        """The session id in a transcript's path: `…/<time>_<id>.jsonl`."""
        stem = base_name(path).partition(".jsonl")[0]
        return stem.partition("Z_")[2] or stem

    def other(self, entry_id: str, entry: Json) -> None:
        kind = entry.get("type")
        if kind in _SUMMARIES:
            self.emit(entry_id, "system", piece("summary", string(entry.get("summary"))), entry)
        elif kind == "custom_message":
            self.emit(entry_id, "system", piece("injected", result_text(entry.get("content"))), {})
        elif kind == "usage":
            self.emit(entry_id, "system", [], entry)
        elif kind == "model_change":
            self.seen.model = name(entry.get("modelId"))
        elif kind == "session_info":
            self.events.append(Facts(title=name(entry.get("name"))))

    def message(self, entry_id: str, entry: Json, message: Json) -> None:
        role = speaker(message) or name(message.get("role"))
        if role is None:
            raise BrokenRecord("the message has no role")
        if role == "user":
            parts = self.prompt(message)
            sender, spoken_by = self.author(message, parts)
            self.emit(entry_id, "user", parts, message, sender=sender, spoken_by=spoken_by)
            if is_spoken(parts):
                self.events += self.seen.branches.prompt(entry_id, name(entry.get("parentId")))
        elif role == "assistant":
            self.answer(entry_id, message)
            self.seen.branches.mark()  # pi lets the user go on from any answer
        elif role == "toolResult":
            text, failed = result_text(message.get("content")), message.get("isError") is True
            part = self.result(message.get("toolCallId"), text, failed, self.tool_of(message))
            self.emit(entry_id, "tool", [part], message)
        elif role == "bashExecution":
            failed = is_error_code(message.get("exitCode"))
            output = Part("tool_result", as_text(message.get("output")), "bash", None, failed)
            typed = piece("text", string(message.get("command")))
            self.emit(entry_id, "user", [*typed, output], message)
        else:
            kind: PartKind = "summary" if role in _SUMMARIES else "injected"
            text = result_text(message.get("content") or message.get("summary"))
            self.emit(entry_id, "system", piece(kind, text), message)

    def prompt(self, message: Json) -> list[Part]:
        parts: list[Part] = []
        for block in blocks(message.get("content")):
            if "text" in block:
                parts += self.unwrap(as_text(block["text"]))
            elif block.get("type") in ("image", "file", "document", "audio", "video"):
                parts.append(attachment(block))
        return parts

    def author(self, message: Json, parts: list[Part]) -> tuple[str | None, Speaker | None]:
        """The name that a user's message is shown under, and whose it is."""
        return None, None

    def unwrap(self, text: str) -> list[Part]:
        return _TAGS.split(text)

    def answer(self, entry_id: str, message: Json) -> None:
        parts: list[Part] = []
        files: list[FileUse] = []
        for block in blocks(message.get("content")):
            kind = block.get("type")
            if kind == "toolCall":
                tool, arguments = self.called(block)
                parts.append(self.call(entry_id, block.get("id"), tool, arguments, files))
            elif kind == "thinking":
                parts += piece("reasoning", string(block.get("thinking")))
            elif kind == "image":
                parts.append(attachment(block))
            elif (text := as_text(block.get("text"))).strip():
                parts.append(self.said(text))
        parts += piece("injected", string(message.get("errorMessage")))
        self.emit(entry_id, "assistant", parts, message, files=tuple(files))

    def said(self, text: str) -> Part:
        return Part("text", text)

    def called(self, block: Json) -> tuple[str, object]:
        return name(block.get("name")) or "unknown", block.get("arguments")

    def tool_of(self, result: Json) -> str | None:
        return name(result.get("toolName"))

    def fingerprint(self, entry_id: str, content: str) -> str:
        """Ids play no part: pi makes up new ones when it upgrades an old file."""
        return content

    def response(self, source: Json) -> tuple[str | None, Json]:
        """The model that wrote a message or a summary, and what it used."""
        return name(source.get("model")) or self.seen.model, mapping(source.get("usage"))

    def emit(
        self,
        entry_id: str,
        role: Role,
        parts: list[Part],
        source: Json,
        *,
        sender: str | None = None,
        spoken_by: Speaker | None = None,
        files: tuple[FileUse, ...] = (),
    ) -> None:
        model, spent = self.response(source) if role in ("assistant", "system") else (None, {})
        if role == "tool":  # a tool may ask a model of its own
            model, spent = name(source.get("model")), mapping(source.get("usage"))
        if role == "system" and not spent:
            if not parts:
                return
            model = None
        if role != "tool":
            self.seen.model = model or self.seen.model
        mark = self.fingerprint(entry_id, content_digest(parts, role, self.seen.time))
        usage = _usage(mark, model, spent) if spent else None
        if role == "user":
            parts = [each for part in parts for each in _without_files(part)]
        said = (entry_id, role, self.seen.time, tuple(parts))
        self.events.append(Message(*said, sender, model, usage, files, mark, speaker=spoken_by))


def _without_files(part: Part) -> list[Part]:
    """pi puts the contents of each `@file` into the prompt, and they may hold any tag."""
    text = part.text
    end = text.rfind("</file>") if part.kind == "text" else -1
    if end < 0 or not (start := re.search(_FILE_START, text[:end])):
        return [part]
    end += len("</file>")
    before, files, after = text[: start.start()], text[start.start() : end], text[end:]
    return [*piece("text", before), Part("injected", files), *piece("text", after)]


def _usage(fingerprint: str, model: str | None, spent: Json) -> Usage:
    tokens = [count(spent.get(key)) for key in ("input", "output", "cacheRead", "cacheWrite")]
    cost = spent.get("cost")
    cost_usd = amount(cost.get("total") if isinstance(cost, dict) else cost)
    return Usage(digest(fingerprint, tokens), model, *tokens, cost_usd=cost_usd)  # type: ignore[misc]
