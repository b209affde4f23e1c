"""Qwen Code: a tree of lines as in Claude Code, whose messages are in Gemini's form."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, Unit
from pondpool.harnesses.discovery import head, place
from pondpool.harnesses.events import Facts
from pondpool.harnesses.gemini_parts import GeminiPartsParser
from pondpool.harnesses.json_parser import is_spoken, result_text
from pondpool.harnesses.patterns import PatternHarness, file_stream, small_json
from pondpool.harnesses.turns import objects, usage_of
from pondpool.harnesses.values import Json, count, digest, mapping, name, string
from pondpool.harnesses.wrappers import piece

_NOT_TYPED = ("cron", "agent_message")


class QwenParser(GeminiPartsParser):
    """Reads the lines of one Qwen Code transcript."""

    def line(self, entry: Json) -> None:
        uuid = name(entry.get("uuid")) or self.positional_id()
        self.clock(entry.get("timestamp"))
        self.work_in(entry.get("cwd"))
        parent = name(mapping(entry.get("forkedFrom")).get("sessionId"))
        facts = Facts(branch=name(entry.get("gitBranch")), parent_session_id=parent)
        if facts != Facts():
            self.events.append(facts)
        # One message may go on in a further line with the same id.
        is_sequel = uuid == self.seen.branches.latest
        if not is_sequel:
            self.seen.branches.follow(self.id_of(uuid), entry.get("parentUuid"))
        self.item(digest(uuid, entry.get("message")) if is_sequel else uuid, entry)

    def item(self, key: str, item: Json) -> None:
        content = mapping(item.get("message")).get("parts")
        match item.get("type"):
            case "user":
                self._prompt(key, item, content)
            case "assistant":
                self._answer(key, item, content)
            case "tool_result":
                failed = mapping(item.get("toolCallResult")).get("status") in ("error", "cancelled")
                self.say(key, "tool", self.parts(key, "tool", content, failed=failed))
            case "system":
                self._notice(key, item.get("subtype"), mapping(item.get("systemPayload")))

    def _prompt(self, key: str, item: Json, content: object) -> None:
        if item.get("subtype") == "notification":  # what work in the background came to
            self.say(key, "tool", [self.result(None, result_text(content), False, "notification")])
            return
        if item.get("subtype") in _NOT_TYPED:
            self.say(key, "user", piece("injected", result_text(content)))
            return
        parts = self.parts(key, "user", content)
        shown = string(mapping(item.get("systemPayload")).get("displayText")).strip()
        if shown:  # what was sent may be a command's whole expansion
            sent = (part for part in parts if part.text.strip() != shown)
            others = (replace(p, kind="injected") if p.kind == "text" else p for p in sent)
            parts = [*piece("text", shown), *others]
        self.say(key, "user", parts)
        if is_spoken(parts):
            self.events += self.seen.branches.prompt(self.id_of(key), name(item.get("parentUuid")))

    def _answer(self, key: str, item: Json, content: object) -> None:
        spent = mapping(item.get("usageMetadata"))
        given = count(spent.get("promptTokenCount"))
        # Whether the answer's count includes the thoughts depends on the provider.
        output = max(
            count(spent.get("candidatesTokenCount")), count(spent.get("totalTokenCount")) - given
        )
        counts = (given, output, spent.get("cachedContentTokenCount"), 0)
        usage = usage_of(self.id_of(key), item.get("model"), counts)
        parts = self.parts(key, "assistant", content)
        self.say(key, "assistant", parts, model=item.get("model"), usage=usage)
        self.seen.branches.mark()

    def _notice(self, key: str, kind: object, payload: Json) -> None:
        if kind == "custom_title":
            self.title(payload.get("customTitle"))
        elif kind == "chat_compression":
            summary = next(iter(objects(payload.get("compressedHistory"))), {})
            self.say(key, "system", piece("summary", result_text(summary.get("parts"))))


class QwenCode(PatternHarness):
    """Finds Qwen Code's sessions. A root is its own folder."""

    name = "qwen-code"
    patterns = ("projects/*/chats/*.jsonl", "projects/*/subagents/*/*.jsonl")
    parser_type = QwenParser

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        path, session_id = unit.path, well_formed(unit.path.stem)
        facts = place(next(filter(None, (name(each.get("cwd")) for each in head(path))), None))
        if path.parent.name != "chats":
            parent = well_formed(path.parent.name)
            title = name(small_json(path.with_suffix(".meta.json")).get("description"))
            session_id = f"{parent}/{session_id}"
            facts = replace(
                facts, source_agent="qwen-code/subagent", parent_session_id=parent, title=title
            )
        yield file_stream(root, path, session_id, facts)


HARNESS = QwenCode()
