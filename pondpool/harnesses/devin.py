"""Devin CLI: one database, in which each session is a forest of messages."""

from collections.abc import Iterator
from pathlib import Path

from pondpool.harnesses import snapshots
from pondpool.harnesses.base import BrokenRecord, RowStream, Unit
from pondpool.harnesses.databases import Database, open_database
from pondpool.harnesses.discovery import place
from pondpool.harnesses.events import Facts
from pondpool.harnesses.json_parser import result_text
from pondpool.harnesses.patterns import PatternHarness
from pondpool.harnesses.session_tables import rows_of, table_streams
from pondpool.harnesses.turns import TurnParser, usage_of
from pondpool.harnesses.values import Json, embedded, mapping, name, string
from pondpool.harnesses.wrappers import piece

_COLUMNS = (
    *("id", "title", "working_directory", "model", "created_at", "last_activity_at"),
    "main_chain_id",
)
_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")


def _facts(session: Json) -> Facts:
    return place(name(session.get("working_directory")))


def _load(database: Database, session: Json) -> Iterator[snapshots.Keyed]:
    """Devin copies the history whenever it rebuilds the context. The last copy counts."""
    yield snapshots.head(session)
    failed = {
        row.get("tool_call_id")
        for row in rows_of(database, "tool_call_state", session)
        if any(embedded(cell).get("status") == "failed" for cell in row.values())
    }
    in_subagent: dict[object, bool] = {}
    for node in rows_of(database, "message_nodes", session, "node_id"):
        message = embedded(node["chat_message"])
        operation = mapping(mapping(message.get("metadata")).get("telemetry")).get("operation")
        is_root = string(operation).startswith("subagent_")
        in_subagent[node["node_id"]] = in_subagent.get(node.get("parent_node_id"), is_root)
        item = {
            "message": message or node["chat_message"],
            "subagent": in_subagent[node["node_id"]],
            "failed": name(message.get("tool_call_id")) in failed - {None},
        }
        yield snapshots.item(name(message.get("message_id")) or str(node["node_id"]), item)


class DevinParser(TurnParser):
    """Reads a session's messages, which are in OpenAI's form."""

    def head(self, head: Json) -> None:
        self.clock(head.get("created_at"))
        self.work_in(head.get("working_directory"))
        self.title(head.get("title"))
        self.seen.model = name(head.get("model"))

    def item(self, key: str, item: Json) -> None:
        message = mapping(item.get("message"))
        if not message and item:
            raise BrokenRecord("the message is not a JSON object")
        about, text = mapping(message.get("metadata")), result_text(message.get("content"))
        sender = "subagent" if item.get("subagent") else None
        self.clock(about.get("created_at"))
        match message.get("role"):
            case "assistant":
                thinking = message.get("thinking")
                parts = [
                    *piece("reasoning", string(mapping(thinking).get("thinking") or thinking)),
                    *piece("text", text),
                    *self.openai_calls(key, message.get("tool_calls")),
                ]
                model = about.get("generation_model") or self.seen.model
                counts = map(mapping(about.get("metrics")).get, _COUNTS)
                usage = usage_of(self.id_of(key), model, counts, input_has_cache=False)
                self.say(key, "assistant", parts, model=model, usage=usage, sender=sender)
            case "tool":
                result = self.result(message.get("tool_call_id"), text, item.get("failed") is True)
                self.say(key, "tool", [result], sender=sender)
            case "user" if about.get("is_user_input") and not sender:
                self.say(key, "user", self.anthropic_parts(key, "user", message.get("content")))
            case _:
                self.say(key, "system", piece("injected", text), sender=sender)


class Devin(PatternHarness):
    """Finds Devin CLI's sessions. A root is its `cli` folder."""

    name = "devin"
    patterns = ("sessions.db",)
    parser_type = DevinParser

    def streams(self, root: Path, unit: Unit) -> Iterator[RowStream]:
        with open_database(unit.path) as database:
            database.require("sessions", "id")
            database.require("message_nodes", "session_id", "node_id", "chat_message")
            yield from table_streams(database, _COLUMNS, "message_nodes", _facts, _load)


HARNESS = Devin()
