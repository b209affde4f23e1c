"""GitHub Copilot CLI: a log of events for each session, with its subagents' among them."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pondpool.contract.rows import Part, PartKind
from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, Unit
from pondpool.harnesses.discovery import head, place
from pondpool.harnesses.events import Facts, Spend, Usage
from pondpool.harnesses.patterns import PatternHarness, file_stream, small_file
from pondpool.harnesses.turns import TurnParser, objects, usage_of
from pondpool.harnesses.values import Json, as_text, count, digest, mapping, name, string
from pondpool.harnesses.wrappers import piece

_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_FAILED = re.compile(r"exit code -?[1-9]\d*>\s*$")
_TITLE = re.compile(r"^(?:name|summary): *(?:[|>][+-]?\s+)?(.+)", re.MULTILINE)


class CopilotParser(TurnParser):
    """Reads the events of one Copilot CLI session."""

    passed_over = ("system.message", "model.message", "assistant.message_delta")

    def item(self, key: str, item: Json) -> None:
        data = mapping(item.get("data"))
        sender = "subagent" if item.get("agentId") else None
        self.clock(item.get("timestamp"))
        match item.get("type"):
            case "session.start" | "session.resume":
                context = mapping(data.get("context"))
                self.work_in(context.get("cwd"))
                self.events.append(Facts(branch=name(context.get("branch"))))
            case "user.message":
                self.say(key, "user", _prompt(data, is_typed=not sender), sender=sender)
            case "assistant.message":
                self._answer(key, data, sender)
            case "tool.execution_complete":
                self.say(key, "tool", [self._outcome(data)], sender=sender)
            case "session.compaction_complete":
                spent = mapping(data.get("compactionTokensUsed"))
                self._take_usage()  # which would be this one again
                usage = usage_of(key, spent.get("model"), map(spent.get, _COUNTS))
                summary = piece("summary", string(data.get("summaryContent")))
                self.say(key, "system", summary, usage=usage)
            case "session.usage_record":
                self._hold_usage(key, mapping(data.get("usage")))
            case "session.shutdown" if "per response" not in self.seen.notes:
                self._totals(mapping(data.get("modelMetrics")))

    def _answer(self, key: str, data: Json, sender: str | None) -> None:
        parts = [
            *piece("reasoning", string(data.get("reasoningText"))),
            *piece("text", as_text(data.get("content"))),
            *(
                self.use(key, call.get("toolCallId"), call.get("name"), call.get("arguments"))
                for call in objects(data.get("toolRequests"))
            ),
        ]
        model, usage = data.get("model"), self._take_usage()
        if usage is None and (output := count(data.get("outputTokens"))):
            usage = usage_of(key, model, (0, output, 0, 0))
            self.seen.notes[f"output {model}"] = str(self._output_so_far(model) + output)
        self.say(key, "assistant", parts, model=model, usage=usage, sender=sender)

    def _outcome(self, data: Json) -> Part:
        error = data.get("error")
        given = mapping(data.get("result")).get("content") or mapping(error).get("message") or error
        text = as_text(given)
        failed = data.get("success") is False or _FAILED.search(text[-100:]) is not None
        return self.result(data.get("toolCallId"), text, failed)

    def _hold_usage(self, key: str, spent: Json) -> None:
        """A response's tokens are written just before it."""
        if unclaimed := self._take_usage():
            self.events.append(Spend(unclaimed))
        usage = usage_of(key, spent.get("model"), map(spent.get, _COUNTS))
        self.seen.notes["per response"] = msgspec.json.encode(usage).decode() if usage else ""

    def _take_usage(self) -> Usage | None:
        if held := self.seen.notes.get("per response"):
            self.seen.notes["per response"] = ""
        return msgspec.json.decode(held, type=Usage) if held else None

    def _totals(self, by_model: Json) -> None:
        """Older releases give the input only as a total, which runs on over a resume."""
        for model, metrics in by_model.items():
            given, output, *cache = map(mapping(mapping(metrics).get("usage")).get, _COUNTS)
            counts = (given, max(0, count(output) - self._output_so_far(model)), *cache)
            if usage := usage_of(digest(self.session_id, model), model, counts):
                self.events.append(Spend(usage))

    def _output_so_far(self, model: object) -> int:
        return int(self.seen.notes.get(f"output {model}", 0))


def _prompt(data: Json, *, is_typed: bool) -> list[Part]:
    is_automatic = data.get("isAutopilotContinuation") or string(data.get("source")).startswith(
        ("skill-", "agent-")
    )
    kind: PartKind = "text" if is_typed and not is_automatic else "injected"
    files = (name(each.get("displayName")) or "file" for each in objects(data.get("attachments")))
    return [*piece(kind, as_text(data.get("content"))), *(Part("file", file) for file in files)]


class CopilotCli(PatternHarness):
    """Finds Copilot CLI's sessions. A root is its own folder."""

    name = "copilot-cli"
    patterns = ("session-state/*/events.jsonl", "session-state/*.jsonl")
    parser_type = CopilotParser

    def describers(self, path: Path) -> list[Path]:
        return [path.with_name("workspace.yaml")]

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        path = unit.path
        if (start := next(head(path), None)) is not None:
            context = mapping(mapping(start.get("data")).get("context"))
            named = _TITLE.search(small_file(self.describers(path)[0]).decode(errors="replace"))
            title = name(named[1].strip().strip("\"'")) if named else None
            session_id = well_formed(path.parent.name if path.stem == "events" else path.stem)
            facts = replace(place(name(context.get("cwd"))), title=title)
            yield file_stream(root, path, session_id, facts)


HARNESS = CopilotCli()
