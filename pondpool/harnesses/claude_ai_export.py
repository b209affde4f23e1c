"""claude.ai's export, in which a conversation is a list of messages."""

from collections.abc import Iterator

from pondpool.contract.rows import Part, Role
from pondpool.harnesses import snapshots
from pondpool.harnesses.exports import ExportHarness
from pondpool.harnesses.turns import TurnParser, objects
from pondpool.harnesses.values import Json, name, string
from pondpool.harnesses.wrappers import piece


class ChatParser(TurnParser):
    """Reads the messages of one conversation."""

    def head(self, head: Json) -> None:
        self.clock(head.get("created_at"))
        self.title(head.get("name"))

    def item(self, key: str, item: Json) -> None:
        role: Role = "user" if item.get("sender") == "human" else "assistant"
        self.clock(item.get("created_at"))
        # `text` repeats the blocks, where there are any.
        parts = self.anthropic_parts(key, role, item.get("content"))
        parts = parts or piece("text", string(item.get("text")))
        attached = [*objects(item.get("attachments")), *objects(item.get("files"))]
        names = dict.fromkeys(filter(None, (name(each.get("file_name")) for each in attached)))
        parts += (Part("file", file) for file in names)
        for each in attached:
            parts += piece("injected", string(each.get("extracted_content")))
        if parts:
            self.say(key, role, parts)


class ClaudeAiExport(ExportHarness):
    """Reads an export of claude.ai."""

    name = "claude-ai-export"
    parser_type = ChatParser

    def records(self, conversation: Json) -> Iterator[snapshots.Keyed]:
        yield snapshots.head({k: v for k, v in conversation.items() if k != "chat_messages"})
        for number, message in enumerate(objects(conversation.get("chat_messages"))):
            yield snapshots.item(name(message.get("uuid")) or str(number), message)


HARNESS = ClaudeAiExport()
