"""Letta Code: a plain JSONL file for each conversation of each agent."""

from collections.abc import Iterator
from pathlib import Path

from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, Unit
from pondpool.harnesses.events import Facts
from pondpool.harnesses.patterns import PatternHarness, file_stream
from pondpool.harnesses.turns import TurnParser
from pondpool.harnesses.values import Json, as_text
from pondpool.harnesses.wrappers import Tags, piece

_TAGS = Tags(("system-reminder", "task-notification"))


class LettaParser(TurnParser):
    """Reads Letta Code's lines. Their own ids repeat, so they go by position."""

    def item(self, key: str, item: Json) -> None:
        text = as_text(item.get("text"))
        self.clock(item.get("captured_at"))
        match item.get("kind"):
            case "user":
                self.say(key, "user", _TAGS.split(text))
            case "assistant":
                self.say(key, "assistant", piece("text", text))
            case "reasoning":
                self.say(key, "assistant", piece("reasoning", text))
            case "error":
                self.say(key, "system", piece("injected", text))
            case "tool_call":
                self.say(
                    key, "assistant", [self.use(key, key, item.get("name"), item.get("argsText"))]
                )
                output, failed = as_text(item.get("resultText")), item.get("resultOk") is False
                self.say(f"{key} result", "tool", [self.result(key, output, failed)])


class LettaCode(PatternHarness):
    """Finds Letta Code's transcripts. A root is the folder of agents that holds them."""

    name = "letta-code"
    patterns = ("*/*/transcript.jsonl",)
    parser_type = LettaParser

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        agent, conversation = map(well_formed, unit.path.parts[-3:-1])
        yield file_stream(root, unit.path, f"{agent}+{conversation}", Facts(project=agent))


HARNESS = LettaCode()
