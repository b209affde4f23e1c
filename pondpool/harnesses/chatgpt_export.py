"""ChatGPT's export, in which a conversation is a tree of every answer that was tried."""

import re
from collections.abc import Iterator

from pondpool.contract.rows import Part
from pondpool.harnesses import snapshots
from pondpool.harnesses.exports import ExportHarness
from pondpool.harnesses.turns import TurnParser, objects, role_of
from pondpool.harnesses.values import Json, as_text, mapping, name, sequence, string
from pondpool.harnesses.wrappers import piece

_CITATION = re.compile("【[^【】]{0,200}†[^【】]{0,200}】|\ue200[^\ue200\ue201]{0,2000}\ue201")


def _live_branch(nodes: Json, leaf: object) -> set[str]:
    live: set[str] = set()
    while (key := name(leaf)) and key in nodes and key not in live:
        live.add(key)
        leaf = mapping(nodes[key]).get("parent")
    return live


def _in_order(nodes: Json, live: set[str]) -> list[str]:
    """Walk the tree, with what was abandoned before what took its place. Times cannot tell."""
    children: dict[str | None, list[str]] = {}
    for key, node in nodes.items():
        parent = name(mapping(node).get("parent"))
        children.setdefault(parent if parent in nodes else None, []).append(key)
    order, waiting = [], children.get(None, [])[::-1]
    while waiting:
        order.append(key := waiting.pop())
        waiting += sorted(children.get(key, []), key=live.__contains__)[::-1]
    return list(dict.fromkeys([*order, *nodes]))  # and any that lead round in a circle


class NodeParser(TurnParser):
    """Reads the messages of one conversation."""

    def head(self, head: Json) -> None:
        self.clock(head.get("create_time"))
        self.title(head.get("title"))

    def item(self, key: str, item: Json) -> None:
        author, content = mapping(item.get("author")), mapping(item.get("content"))
        about, kind = mapping(item.get("metadata")), content.get("content_type")
        text = _text(content)
        role = role_of(author.get("role"))
        self.clock(item.get("create_time"))
        is_hidden = about.get("is_visually_hidden_from_conversation")
        if role == "tool":
            parts = [self.result(None, text, kind == "system_error", name(author.get("name")))]
        elif kind in ("thoughts", "reasoning_recap"):
            parts = piece("reasoning", text)
        elif role == "assistant" and item.get("recipient") not in (None, "all"):
            parts = [self.use(key, None, item["recipient"], text)]
        elif role == "system" or is_hidden or string(kind).endswith("_editable_context"):
            parts = piece("injected", text)
        else:
            files = (name(each.get("name")) for each in objects(about.get("attachments")))
            parts = piece("text", _CITATION.sub("", text))
            parts += (Part("file", file or "file") for file in files)
        self.say(key, role, parts, model=about.get("model_slug"))


def _text(content: Json) -> str:
    pieces = [*sequence(content.get("parts")), *sequence(content.get("thoughts"))] or [content]
    fields = ("text", "content", "result", "user_profile", "user_instructions")
    found = (
        string(each) or "\n".join(filter(None, map(as_text, map(mapping(each).get, fields))))
        for each in pieces
    )
    return "\n".join(filter(None, found))


class ChatGptExport(ExportHarness):
    """Reads an export of ChatGPT."""

    name = "chatgpt-export"
    parser_type = NodeParser

    def records(self, conversation: Json) -> Iterator[snapshots.Keyed]:
        nodes = mapping(conversation.get("mapping"))
        live = _live_branch(nodes, conversation.get("current_node"))
        keys = [key for key in _in_order(nodes, live) if mapping(nodes[key]).get("message")]
        yield snapshots.head({k: v for k, v in conversation.items() if k != "mapping"})
        for key in keys:
            yield snapshots.item(
                key, {**mapping(nodes[key]["message"]), "parent": nodes[key].get("parent")}
            )
        yield snapshots.abandoned(key for key in keys if live and key not in live)


HARNESS = ChatGptExport()
