"""Antigravity CLI: a database of protobuf steps for each conversation, and a plainer JSONL copy."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pondpool.contract.rows import Part
from pondpool.files import well_formed
from pondpool.harnesses import snapshots
from pondpool.harnesses.base import BrokenRecord, FileStream, RowStream, Unit
from pondpool.harnesses.databases import Database, open_database
from pondpool.harnesses.discovery import place
from pondpool.harnesses.events import Facts
from pondpool.harnesses.patterns import PatternHarness, file_stream, small_json
from pondpool.harnesses.protobuf import Proto
from pondpool.harnesses.turns import TurnParser, objects, usage_of
from pondpool.harnesses.values import Json, digest, embedded, mapping, name, path_in, string
from pondpool.harnesses.wrappers import piece

_PROMPT, _ANSWER, _RESULT = 14, 15, 132
_FAILED_STATUS = 7
_REQUEST = re.compile(r"<USER_REQUEST>(.*)</USER_REQUEST>", re.DOTALL)


def _key(index: object, seconds: int) -> str:
    """It is the same in both stores, and differs for a step that takes a rewound one's place."""
    return f"{index}@{seconds}"


def _load(database: Database) -> Iterator[snapshots.Keyed]:
    sql = "SELECT idx, step_type, status, CAST(step_payload AS BLOB) FROM steps ORDER BY idx"
    for index, kind, status, payload in database.query(sql):
        seconds = 0
        with suppress(BrokenRecord):  # which the parser reports
            seconds = Proto(payload or b"").number(5, 1, 1)
        step = {"step_type": kind, "status": status, "base64": b64encode(payload or b"").decode()}
        yield snapshots.item(_key(index, seconds), step)


def _facts(database: Database) -> Facts:
    about = Proto(b"")
    if database.columns("trajectory_metadata_blob"):
        rows = database.query("SELECT CAST(data AS BLOB) FROM trajectory_metadata_blob")
        about = Proto(b"".join(data or b"" for (data,) in rows))
    folder, parent = name(small_json(database.path.with_suffix(".meta")).get("cwd")), None
    with suppress(BrokenRecord):
        folder = path_in(about.text(1, 1).partition("\n")[0]) or folder
        parent = name(about.text(5))
    kind = "agy/subagent" if parent else None
    return replace(place(folder), source_agent=kind, parent_session_id=parent)


def _facts_in(path: Path) -> Facts:
    """The copy names no folder, so only its database can show that it must be kept out."""
    if not path.is_file():
        return Facts()
    with open_database(path) as database:
        return _facts(database)


class StepParser(TurnParser):
    """Reads steps from either store."""

    def item(self, key: str, item: Json) -> None:
        try:
            step = Proto(b64decode(string(item.get("base64"))))
        except ValueError:
            raise BrokenRecord("the step is not base64") from None
        self.clock(step.number(5, 1, 1))
        if item.get("step_type") == _PROMPT:
            self.say(key, "user", self.typed(step.text(19, 3, 1) or step.text(19, 2)))
        elif item.get("step_type") == _ANSWER:
            parts = [
                *piece("reasoning", step.text(20, 3)),
                *piece("text", step.text(20, 1)),
                *(self.use(key, c.text(1), c.text(2), c.text(3)) for c in step.all(20, 7)),
            ]
            counts = (*(step.number(5, 9, field) for field in (2, 3, 5)), 0)
            response = digest(key, counts)  # the same in a fork's copy
            self.say(
                key,
                "assistant",
                parts,
                usage=usage_of(response, None, counts, input_has_cache=False),
            )
        elif item.get("step_type") == _RESULT:
            failed = item.get("status") == _FAILED_STATUS
            result = self.result(step.text(5, 4, 1), step.text(140, 2, 1), failed)
            self.say(key, "tool", [result])

    def line(self, entry: Json) -> None:
        key = _key(entry.get("step_index"), self.clock(entry.get("created_at")) // 1000)
        kind, text = entry.get("type"), string(entry.get("content"))
        if kind == "USER_INPUT":
            self.say(key, "user", self.typed(text))
        elif kind == "PLANNER_RESPONSE":
            self.seen.calls.clear()
            parts = piece("reasoning", string(entry.get("thinking"))) + piece("text", text)
            for number, call in enumerate(objects(entry.get("tool_calls"))):
                arguments = {k: _unquoted(v) for k, v in mapping(call.get("args")).items()}
                parts.append(self.use(key, f"{key}.{number}", call.get("name"), arguments))
            self.say(key, "assistant", parts)
        elif entry.get("source") == "MODEL":  # results name no call, and come in their order
            failed = entry.get("status") == "ERROR" or "failed with exit code" in text[:300]
            self.say(key, "tool", [self.result(next(iter(self.seen.calls), None), text, failed)])
        elif text:
            self.say(key, "system", piece("injected", text))

    def typed(self, text: str) -> list[Part]:
        if request := _REQUEST.match(text.lstrip()):
            return piece("text", request[1]) + piece("injected", request.string[request.end() :])
        return piece("text", text)


def _unquoted(value: object) -> object:
    """The copy spells each argument as JSON in a string."""
    return embedded(f'{{"value":{value}}}').get("value", value) if type(value) is str else value


class Agy(PatternHarness):
    """Finds Antigravity's conversations. A root is the folder of its CLI, or of its ACP server."""

    name = "agy"
    patterns = ("conversations/*.db", "brain/*/.system_generated/logs/transcript.jsonl")
    parser_type = StepParser

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream]:
        path = unit.path
        if path.suffix != ".db":
            facts = _facts_in(root / "conversations" / f"{path.parts[-4]}.db")
            yield file_stream(root, path, well_formed(path.parts[-4]), facts)
            return
        with open_database(path) as database:
            database.require("steps", "idx", "step_type", "status", "step_payload")
            load, session_id = partial(_load, database), well_formed(path.stem)
            yield snapshots.snapshot_stream(
                session_id, "database", _facts(database), path, unit.stamp, load
            )


HARNESS = Agy()
