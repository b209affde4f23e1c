"""Grok Build: a log of the updates that its screen was sent, in which text comes in chunks."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace

from pondpool.files import well_formed
from pondpool.harnesses import snapshots
from pondpool.harnesses.base import FileStream, RowStream, Unit
from pondpool.harnesses.discovery import place
from pondpool.harnesses.events import Repeat, Spend
from pondpool.harnesses.json_parser import result_text
from pondpool.harnesses.logs import log_streams
from pondpool.harnesses.patterns import PatternHarness, small_json
from pondpool.harnesses.turns import TurnParser, objects, usage_of
from pondpool.harnesses.values import Json, as_text, digest, mapping, name, string
from pondpool.harnesses.wrappers import piece

_PROMPT = "user_message_chunk"
_CHUNKS = (_PROMPT, "agent_message_chunk", "agent_thought_chunk")
_COUNTS = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens")
_TICKS_A_DOLLAR = 10**10


def _updates(lines: Iterable[Json]) -> Iterator[Json]:
    """Give each update with its time, and with neighbouring chunks joined."""

    def timed(line: Json) -> Json:
        params = mapping(line.get("params"))
        time = mapping(params.get("_meta")).get("agentTimestampMs") or line.get("timestamp")
        return {**mapping(params.get("update")), "time": time}

    def speaker(update: Json) -> tuple[object, object]:
        kind = update.get("sessionUpdate")
        return kind, update.get("_meta") if kind == _PROMPT else None

    for (kind, _), run in groupby(map(timed, lines), speaker):
        if kind in _CHUNKS:
            chunks = list(run)
            text = "".join(string(mapping(each.get("content")).get("text")) for each in chunks)
            yield {**chunks[0], "content": text}
        elif kind == "tool_call_update":
            yield from (each for each in run if each.get("status") in ("completed", "failed"))
        elif kind in ("tool_call", "turn_completed", "rewind_marker"):
            yield from run


def _add_up(lines: Iterable[Json]) -> Iterator[snapshots.Keyed]:
    keys: list[str] = []
    dead: set[str] = set()
    prompts: dict[str, int] = {}
    for number, update in enumerate(_updates(lines)):
        if update["sessionUpdate"] == "rewind_marker":
            dead.update(keys[prompts.get(as_text(update.get("target_prompt_index")), len(keys)) :])
            continue
        if update["sessionUpdate"] == _PROMPT:
            prompts[as_text(mapping(update.get("_meta")).get("promptIndex"))] = len(keys)
        if update["sessionUpdate"] == "turn_completed":
            yield snapshots.head(update, f"turn {number}")
        else:
            keys.append(str(number))
            yield snapshots.item(str(number), update)
    yield snapshots.abandoned(dead)


class GrokParser(TurnParser):
    """Reads Grok Build's updates, once their chunks are joined."""

    def line(self, entry: Json) -> None:
        """The log itself is kept only to be restored."""
        self.events.append(Repeat())

    def item(self, key: str, item: Json) -> None:
        meta, text = mapping(item.get("_meta")), string(item.get("content"))
        self.clock(item.get("time"))
        model = self.seen.model = name(meta.get("modelId")) or self.seen.model
        match item.get("sessionUpdate"):
            case "user_message_chunk":
                is_hidden = meta.get("hostTurn") or meta.get("hideFromScrollback")
                self.say(key, "user", piece("injected" if is_hidden else "text", text))
            case "agent_message_chunk":
                self.say(key, "assistant", piece("text", text), model=model)
            case "agent_thought_chunk":
                self.say(key, "assistant", piece("reasoning", text), model=model)
            case "tool_call":
                tool = mapping(meta.get("x.ai/tool")).get("name") or item.get("title")
                call = self.use(key, item.get("toolCallId"), tool, item.get("rawInput"))
                self.say(key, "assistant", [call], model=model)
            case "tool_call_update":
                shown = [each.get("content", each) for each in objects(item.get("content"))]
                text = result_text(shown) or as_text(item.get("rawOutput"))
                failed = item.get("status") == "failed"
                self.say(key, "tool", [self.result(item.get("toolCallId"), text, failed)])

    def head(self, head: Json) -> None:
        self.work_in(head.get("cwd"))
        spent = mapping(head.get("usage"))
        ticks = spent.get("costUsdTicks")
        cost = ticks / _TICKS_A_DOLLAR if isinstance(ticks, int) and ticks < 2**63 else None
        response = digest(head.get("time"), spent)  # the same in a fork's copy
        if usage := usage_of(response, self.seen.model, map(spent.get, _COUNTS), cost):
            self.events.append(Spend(usage))


class GrokBuild(PatternHarness):
    """Finds Grok Build's sessions. A root is its own folder."""

    name = "grok-build"
    patterns = ("sessions/*/*/updates.jsonl",)
    parser_type = GrokParser

    def describers(self, path: Path) -> list[Path]:
        return [path.with_name("summary.json")]

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream]:
        folder, summary = unit.path.parent, small_json(self.describers(unit.path)[0])
        cwd = name(mapping(summary.get("info")).get("cwd"))
        cwd = cwd or unquote(well_formed(folder.parent.name))
        is_subagent = "subagent" in string(summary.get("session_kind"))
        facts = replace(
            place(cwd),
            source_agent="grok-build/subagent" if is_subagent else None,
            title=name(summary.get("generated_title")),
            branch=name(summary.get("head_branch")),
            parent_session_id=_spawner(folder)
            if is_subagent
            else name(summary.get("parent_session_id")),
        )
        return log_streams(
            root,
            unit.path,
            well_formed(folder.name),
            facts,
            lambda lines: [snapshots.head({"cwd": cwd}), *_add_up(lines)],
        )


def _spawner(folder: Path) -> str | None:
    """Only the parent's folder tells whose subagent a session is."""
    siblings = folder.parent.iterdir()
    found = next((each for each in siblings if (each / "subagents" / folder.name).exists()), None)
    return well_formed(found.name) if found else None


HARNESS = GrokBuild()
