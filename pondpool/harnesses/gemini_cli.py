"""Gemini CLI: a log of each session's messages, or in older releases one JSON object."""

import re
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pondpool.contract.rows import Part
from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, RowStream, Unit
from pondpool.harnesses.discovery import head, place
from pondpool.harnesses.documents import Document
from pondpool.harnesses.events import Repeat, Rewind
from pondpool.harnesses.gemini_parts import GeminiPartsParser
from pondpool.harnesses.json_parser import blocks, result_text
from pondpool.harnesses.patterns import (
    PatternHarness,
    file_stream,
    name_below,
    small_file,
    small_json,
)
from pondpool.harnesses.turns import objects, usage_of
from pondpool.harnesses.values import Json, as_text, count, digest, mapping, name, string
from pondpool.harnesses.wrappers import piece

_WORKSPACE = re.compile(r"(?:Workspace Directories:\*\*\s+- |working in the directory: )(.+)")


class GeminiParser(GeminiPartsParser):
    """Reads messages, each of which is written again whenever one of its calls moves on."""

    def line(self, entry: Json) -> None:
        if "$set" in entry:
            self._set(mapping(entry["$set"]))
        elif "$patch" in entry:
            self.events.append(Repeat())
        elif target := name(entry.get("$rewindTo")):
            self.events.append(Rewind(self.id_of(target)))
        elif "type" in entry:
            super().line(entry)
        else:
            self.head(entry)

    def head(self, head: Json) -> None:
        self.clock(head.get("startTime"))
        if head.get("kind") == "subagent":
            self.seen.notes["subagent"] = "yes"
        if "subagent" not in self.seen.notes:  # whose summary is its result
            self.title(head.get("summary"))

    def item(self, key: str, item: Json) -> None:
        self.clock(item.get("timestamp"))
        content = item.get("content")
        if item.get("type") == "gemini":
            self._answer(key, item)
        elif item.get("type") != "user":
            self.say(key, "system", piece("injected", result_text(content)))
        elif parts := self.parts(key, "user", list(filter(self._is_new, blocks(content)))):
            is_context = all(part.kind == "injected" for part in parts)
            # The first message has the same id in every session.
            self.say(digest(key) if is_context else key, "user", parts)
            self.seen.items += not is_context

    def _set(self, fields: Json) -> None:
        """A new list of messages repeats the old ones, after a compaction under new ids."""
        self.head(fields)
        is_copy = self.seen.items > 0
        for message in objects(fields.get("messages")):
            is_summary = "<state_snapshot>" in result_text(message.get("content"))[:2000]
            if (not is_copy or is_summary) and (key := name(message.get("id"))):
                self.item(key, message)
        if is_copy and "messages" in fields and not self.events:
            self.events.append(Repeat())

    def _is_new(self, block: Json) -> bool:
        """A result mostly stands in its call's message already."""
        response = mapping(block.get("functionResponse"))
        return not response or response.get("id") in list(self.seen.calls)

    def _answer(self, key: str, item: Json) -> None:
        thoughts = (
            f"{string(thought.get('subject'))}\n{string(thought.get('description'))}".strip()
            for thought in objects(item.get("thoughts"))
        )
        calls, spent = objects(item.get("toolCalls")), mapping(item.get("tokens"))
        parts = [
            *piece("reasoning", "\n\n".join(thoughts)),
            *self.parts(key, "assistant", item.get("content")),
            *(self.use(key, call.get("id"), call.get("name"), call.get("args")) for call in calls),
        ]
        output = count(spent.get("output")) + count(spent.get("thoughts"))
        counts = (spent.get("input"), output, spent.get("cached"), 0)
        usage = usage_of(self.id_of(key), item.get("model"), counts)
        self.say(key, "assistant", parts, model=item.get("model"), usage=usage)
        for number, call in enumerate(calls):
            if call.get("result"):
                self.clock(call.get("timestamp"))
                self.say(digest(key, number), "tool", self._outcome(call))

    def _outcome(self, call: Json) -> list[Part]:
        failed = call.get("status") in ("error", "cancelled")
        found = (mapping(block.get("functionResponse")) for block in blocks(call["result"]))
        response = next(filter(None, found), {"response": {"output": as_text(call["result"])}})
        result = self.response({**response, "id": call.get("id")}, failed=failed)
        # The model gets only the ends of a long output. The screen got all of it.
        return [replace(result, text=max(result.text, string(call.get("resultDisplay")), key=len))]


class GeminiCli(PatternHarness):
    """Finds Gemini CLI's sessions. A root is its own folder."""

    name = "gemini-cli"
    patterns = ("tmp/*/chats/*.jsonl", "tmp/*/chats/*.json", "tmp/*/chats/*/*.json*")
    parser_type = GeminiParser

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream]:
        path = unit.path
        document = Document(path, "messages") if path.suffix == ".json" else None
        first = [document.frame, document.first] if document else list(islice(head(path), 2))
        if not first or path.suffix not in (".json", ".jsonl"):
            return
        facts = place(_folder(root, path.relative_to(root).parts[1], first))
        session_id = name(first[0].get("sessionId")) or well_formed(path.stem)
        if path.parent.name != "chats":
            session_id, parent = well_formed(path.stem), well_formed(path.parent.name)
            facts = replace(facts, source_agent="gemini-cli/subagent", parent_session_id=parent)
        yield (
            document.stream(session_id, name_below(root, path), facts)
            if document
            else replace(file_stream(root, path, session_id, facts), precedence=2)
        )


def _folder(root: Path, project: str, first: list[Json]) -> str | None:
    """A session names its folder only by a hash."""
    if marked := small_file(root / "tmp" / project / ".project_root").strip():
        return name(marked.decode(errors="replace"))
    for folder, short in mapping(small_json(root / "projects.json").get("projects")).items():
        if project in (short, sha256(folder.encode()).hexdigest()):
            return name(folder)
    context = next(iter(objects(mapping(first[-1].get("$set")).get("messages"))), first[-1])
    found = _WORKSPACE.search(result_text(context.get("content")))
    return name(found[1].strip()) if found else None


HARNESS = GeminiCli()
