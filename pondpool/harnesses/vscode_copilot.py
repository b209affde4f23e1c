"""Copilot Chat in VS Code: one object for each chat, stored whole or as a log of its changes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pondpool.contract.rows import Part
from pondpool.files import well_formed
from pondpool.harnesses import snapshots
from pondpool.harnesses.base import FileStream, RowStream, Unit
from pondpool.harnesses.discovery import place
from pondpool.harnesses.documents import Document
from pondpool.harnesses.events import Repeat
from pondpool.harnesses.logs import log_streams
from pondpool.harnesses.patterns import PatternHarness, name_below, small_json
from pondpool.harnesses.turns import TurnParser, objects, usage_of
from pondpool.harnesses.values import Json, base_name, digest, mapping, name, path_in, string
from pondpool.harnesses.wrappers import piece

_WHOLE, _SET, _APPEND, _DELETE = range(4)


def _add_up(changes: Iterable[Json]) -> Iterator[snapshots.Keyed]:
    chat: Json = {}
    for change in changes:
        if change.get("kind") == _WHOLE:
            chat = mapping(change.get("v"))
        else:
            with suppress(LookupError, TypeError, ValueError, AttributeError):  # its target is lost
                _apply(chat, change)
    yield snapshots.head({field: chat.get(field) for field in ("customTitle", "creationDate")})
    for number, request in enumerate(objects(chat.get("requests"))):
        yield snapshots.item(name(request.get("requestId")) or str(number), request)


def _apply(chat: Json, change: Json) -> None:
    *above, last = change["k"]
    target: Any = chat
    for step in above:
        target = target[step]
    if change["kind"] == _SET:
        target[last] = change.get("v")
    elif change["kind"] == _APPEND:
        items = target.setdefault(last, [])
        items[change.get("i", len(items)) :] = change.get("v") or []
    elif change["kind"] == _DELETE:
        del target[last]


class RequestParser(TurnParser):
    """Reads a chat's requests. Each holds a prompt, the tool work, and the answer."""

    def line(self, entry: Json) -> None:
        """The log itself is kept only to be restored."""
        self.events.append(Repeat())

    def head(self, head: Json) -> None:
        self.clock(head.get("creationDate"))
        self.title(head.get("customTitle"))

    def item(self, key: str, item: Json) -> None:
        result, model = mapping(item.get("result")), item.get("modelId")
        details, shown = mapping(result.get("metadata")), objects(item.get("response"))
        self.clock(item.get("timestamp"))
        self.say(key, "user", piece("text", string(mapping(item.get("message")).get("text"))))
        self._work(digest(key, "calls"), details, shown, model)
        spent = mapping(result.get("usage")) or details
        output = spent.get("completionTokens") or spent.get("outputTokens")
        usage = usage_of(self.id_of(key), model, (spent.get("promptTokens"), output, 0, 0))
        thoughts = (_texts(each.get("value")) for each in shown if each.get("kind") == "thinking")
        parts = piece("reasoning", "\n".join(thoughts)) + piece("text", "".join(map(_prose, shown)))
        if parts or usage:
            self.say(digest(key, "answer"), "assistant", parts, model=model, usage=usage)

    def _work(self, key: str, details: Json, shown: list[Json], model: object) -> None:
        rounds = objects(details.get("toolCallRounds"))
        calls = [call for each in rounds for call in objects(each.get("toolCalls"))]
        parts = self.openai_calls(key, calls) or [
            self.use(key, None, each.get("toolId"), _texts(each.get("invocationMessage")))
            for each in shown
            if each.get("kind") == "toolInvocationSerialized"
        ]
        if parts:
            self.say(key, "assistant", parts, model=model)
        results: list[Part] = [
            self.result(call_id, _texts(output), failed=False)
            for call_id, output in mapping(details.get("toolCallResults")).items()
        ]
        if results:
            self.say(digest(key, "results"), "tool", results)


def _prose(shown: Json) -> str:
    """An answer is stored in pieces, cut wherever it names a file."""
    if shown.get("kind") == "inlineReference":
        target = mapping(shown.get("inlineReference"))
        path = string((mapping(target.get("uri")) or target).get("path"))
        return string(shown.get("name") or target.get("name")) or base_name(path)
    if shown.get("kind") == "markdownContent":
        return string(mapping(shown.get("content")).get("value"))
    return "" if "kind" in shown else string(shown.get("value"))


def _texts(value: object) -> str:
    """Join the text in a tree of the nodes from which VS Code builds a prompt."""
    if isinstance(value, list):
        return "".join(map(_texts, value))
    fields = ("text", "value", "content", "node", "children")
    return string(value) or "".join(_texts(v) for k, v in mapping(value).items() if k in fields)


class VscodeCopilot(PatternHarness):
    """Finds the editor's chats. A root is its `User` folder, whose databases hold its secrets."""

    name = "vscode-copilot"
    patterns = tuple(
        f"{folder}/*.{ending}"
        for folder in ("workspaceStorage/*/chatSessions", "globalStorage/emptyWindowChatSessions")
        for ending in ("json", "jsonl")
    )
    parser_type = RequestParser

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream]:
        path, session_id = unit.path, well_formed(unit.path.stem)
        workspace = small_json(path.parent.with_name("workspace.json"))
        facts = place(path_in(workspace.get("folder") or workspace.get("workspace")))
        if path.suffix == ".jsonl":
            yield from log_streams(root, path, session_id, facts, _add_up)
        else:
            document = Document(path, "requests", "requestId")
            yield document.stream(session_id, name_below(root, path), facts)


HARNESS = VscodeCopilot()
