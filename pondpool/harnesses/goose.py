"""Goose: one database of sessions, or in older releases a JSONL file for each."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from pondpool.contract.rows import Part, Role
from pondpool.files import well_formed
from pondpool.harnesses import snapshots
from pondpool.harnesses.base import FileStream, RowStream, Unit
from pondpool.harnesses.databases import Database, open_database
from pondpool.harnesses.discovery import head, place
from pondpool.harnesses.events import Facts, Spend
from pondpool.harnesses.json_parser import result_text
from pondpool.harnesses.patterns import PatternHarness, file_stream
from pondpool.harnesses.session_tables import rows_of, table_streams
from pondpool.harnesses.turns import TurnParser, objects, usage_of
from pondpool.harnesses.values import Json, as_text, digest, embedded, mapping, name, string
from pondpool.harnesses.wrappers import piece

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_TOTALS = tuple(f"accumulated_{field}" for field in _COUNTS)
_COLUMNS = (
    *("id", "name", "description", "session_type", "parent_session_id", "working_dir"),
    *("created_at", "updated_at", *_TOTALS),
)
_KINDS = {"sub_agent": "goose/subagent", "scheduled": "goose/cron", "hidden": "goose/hidden"}


def _facts(session: Json) -> Facts:
    return replace(
        place(name(session.get("working_dir"))),
        source_agent=_KINDS.get(string(session.get("session_type"))),
        parent_session_id=name(session.get("parent_session_id")),
    )


def _key(message_id: object, role: object, time: object) -> str:
    """Goose deletes its rows and inserts them anew, so their numbers will not do."""
    return digest(message_id, role, time)


def _load(database: Database, session: Json) -> Iterator[snapshots.Keyed]:
    rows, ledger = (rows_of(database, table, session) for table in ("messages", "usage_ledger"))
    yield snapshots.head({"working_dir": session.get("working_dir")}, "start")
    keys = (_key(row.get("message_id"), row["role"], row.get("created_timestamp")) for row in rows)
    for key, row in zip(snapshots.distinct(keys), rows, strict=True):
        yield snapshots.item(key, {k: v for k, v in row.items() if k not in ("id", "timestamp")})
    for number, spent in enumerate(ledger):
        yield snapshots.head({"spent": spent}, f"usage {number}")
    yield snapshots.head({k: v for k, v in session.items() if not (ledger and k in _TOTALS)})


class GooseParser(TurnParser):
    """Reads Goose's messages, from rows or from lines."""

    def line(self, entry: Json) -> None:
        if "role" in entry:
            key = _key(entry.get("id"), entry["role"], entry.get("created"))
            self.item(key if entry.get("id") else self.positional_id(), entry)
        else:
            self.head(entry)

    def head(self, head: Json) -> None:
        self.work_in(head.get("working_dir"))
        self.title(head.get("name") or head.get("description"))
        spent = mapping(head.get("spent"))
        counts = map(spent.get, _COUNTS) if spent else map(head.get, _TOTALS)
        response = digest("goose", self.session_id, spent.get("id"), spent.get("created_timestamp"))
        if usage := usage_of(response, spent.get("model"), counts, spent.get("cost")):
            self.events.append(Spend(usage))

    def item(self, key: str, item: Json) -> None:
        self.clock(item.get("created_timestamp"), item.get("created"))
        role: Role = "assistant" if item.get("role") == "assistant" else "user"
        parts: list[Part] = []
        content = objects(item.get("content_json") or item.get("content"))
        for kind, run in groupby(content, lambda block: block.get("type")):
            if kind in ("text", "thinking"):  # there may be a block for each token
                text = "".join(string(block.get(kind)) for block in run)
                parts += piece("text" if kind == "text" else "reasoning", text)
            else:
                parts += (part for block in run for part in self._work(key, role, block))
        if embedded(item.get("metadata_json") or item.get("metadata")).get("userVisible") is False:
            parts = [replace(p, kind="injected") if p.kind == "text" else p for p in parts]
        self.say(key, role, parts)

    def _work(self, key: str, role: Role, block: Json) -> list[Part]:
        if call := mapping(block.get("toolCall")):
            made = mapping(call.get("value"))
            tool = string(made.get("name")).removeprefix("developer__")
            return [self.use(key, block.get("id"), tool, made.get("arguments", call.get("error")))]
        if result := mapping(block.get("toolResult")):
            value = result.get("value")
            text = result_text(mapping(value).get("content", value)) or as_text(result.get("error"))
            failed = result.get("status") == "error" or mapping(value).get("isError") is True
            return [self.result(block.get("id"), text, failed)]
        return self.anthropic_parts(key, role, [block]) if block.get("type") == "image" else []


class Goose(PatternHarness):
    """Finds Goose's sessions. A root is its folder of sessions."""

    name = "goose"
    patterns = ("sessions.db", "*.jsonl")
    parser_type = GooseParser

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream]:
        if unit.path.suffix == ".db":
            with open_database(unit.path) as database:
                database.require("sessions", "id")
                database.require("messages", "session_id", "role", "content_json")
                yield from table_streams(database, _COLUMNS, "messages", _facts, _load)
        elif (header := next(head(unit.path), None)) is not None:
            yield file_stream(root, unit.path, well_formed(unit.path.stem), _facts(header))


HARNESS = Goose()
