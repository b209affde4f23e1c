"""Cowork in the Claude app: an audit log for each session, of messages in Claude Code's form."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, Unit
from pondpool.harnesses.claude_code.parser import ClaudeCodeParser
from pondpool.harnesses.discovery import place
from pondpool.harnesses.events import Spend
from pondpool.harnesses.patterns import PatternHarness, file_stream, small_json
from pondpool.harnesses.turns import usage_of, with_prompts_split
from pondpool.harnesses.values import Json, amount, mapping, name, sequence
from pondpool.harnesses.wrappers import Tags

_TAGS = Tags(("uploaded_files",))
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)


class AuditParser(ClaudeCodeParser):
    """Reads an audit log. The tokens on its messages are too low, so a turn's result gives them."""

    def read(self, entry: Json) -> None:
        kind, message = entry.get("type"), mapping(entry.get("message"))
        if kind == "result":
            self._spend(entry)
        elif kind in ("user", "assistant"):
            self.seen.model = name(message.get("model")) or self.seen.model
            line = {
                **entry,
                "timestamp": entry.get("_audit_timestamp"),
                "isSidechain": bool(entry.get("parent_tool_use_id")),
                "isMeta": entry.get("isSynthetic"),
                "message": {**message, "usage": None},
            }
            super().read(line)
            self.events = with_prompts_split(self.events, _TAGS.split)

    def _spend(self, result: Json) -> None:
        """The cost is a running total, which starts anew when the app does."""
        cost, before = amount(result.get("total_cost_usd")), float(self.seen.notes.get("cost", 0))
        self.seen.notes["cost"] = str(cost or 0)
        if cost and cost >= before and result.get("session_id") == self.seen.notes.get("process"):
            cost -= before
        self.seen.notes["process"] = name(result.get("session_id")) or ""
        response = name(result.get("uuid")) or self.positional_id()
        counts = map(mapping(result.get("usage")).get, _COUNTS)
        if usage := usage_of(response, self.seen.model, counts, cost, input_has_cache=False):
            self.events.append(Spend(usage))


class ClaudeDesktopApp(PatternHarness):
    """Finds Cowork's sessions. A root is the app's `local-agent-mode-sessions`."""

    name = "claude-desktop-app"
    patterns = ("*/*/local_*/audit.jsonl",)
    parser_type = AuditParser

    def describers(self, path: Path) -> list[Path]:
        return [Path(f"{path.parent}.json")]

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        about = small_json(self.describers(unit.path)[0])
        folder = next(map(name, sequence(about.get("userSelectedFolders"))), None)
        facts = replace(place(folder), title=name(about.get("title")))
        yield file_stream(root, unit.path, well_formed(unit.path.parent.name), facts)


HARNESS = ClaudeDesktopApp()
