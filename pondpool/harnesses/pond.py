"""A pond's history, from the JSONL that `pond copy` writes: a session, then its messages and parts.

pond keeps each of OpenClaw's records beside its own reading of it. Those are archived as
OpenClaw's, so they merge with what the host still has. Other sessions are kept in pond's form.
"""

import hashlib
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from pondpool.contract.reports import Problem, Watch
from pondpool.contract.rows import Part, Role
from pondpool.harnesses.base import IMPORTED, BrokenRecord, Parser, Rows, RowStream, Unit
from pondpool.harnesses.discovery import stamp
from pondpool.harnesses.events import Event, Facts, Message
from pondpool.harnesses.values import (
    Json,
    as_text,
    count,
    decode,
    instant,
    mapping,
    name,
    sequence,
    string,
)
from pondpool.registry import ALIASES

STREAM = "pond"
Twins = Callable[[str, list[str]], Container[int | None]]
"""Given a harness and ids of messages: the times of all messages in the sessions that have one."""

_ROLES: dict[object, Role] = {"user": "user", "assistant": "assistant", "tool": "tool"}


class Pond:
    """The sessions of every harness but OpenClaw. The root is the exported file."""

    name = "pond"

    def __init__(
        self, held: Container[tuple[str, str]] = (), twins: Twins = lambda harness, ids: ()
    ) -> None:
        """`held` has the harness and id of each session that was archived from its own files."""
        self._held = held
        self._twins = twins

    def watches(self, root: Path) -> list[Watch]:
        return []

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        yield Unit(root, stamp(root))

    def streams(self, root: Path, unit: Unit) -> Iterator[RowStream | Problem]:
        for found in _sessions(unit.path):
            if isinstance(found, Problem):
                yield found
                continue
            session, messages = found
            harness = _source_agent(session).partition("/")[0]
            # pond makes up ids for these harnesses' messages, so a merge would double them.
            if harness == "openclaw" or (harness, session["id"]) in self._held:
                continue
            # pond names a session by its first line, which in a resumed one names the earlier.
            taken = self._twins(harness, [string(message.get("id")) for message in messages])
            rest = [each for each in messages if instant(each.get("timestamp")) not in taken]
            if len(rest) == len(messages) or any(map(_is_speech, rest)):
                yield _stream(unit, session, rest)

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return _PondParser()


HARNESS = Pond()


class OpenClawInPond(Pond):
    """Finds OpenClaw's sessions in an export. They are archived, and so parsed, as the host's."""

    name = "openclaw"

    def streams(self, root: Path, unit: Unit) -> Iterator[RowStream | Problem]:
        for found in _sessions(unit.path):
            if isinstance(found, Problem) or not _source_agent(found[0]).startswith("openclaw"):
                continue
            session, messages = found
            messages.sort(
                key=lambda m: (instant(m.get("timestamp")) or 0, count(_of(m).get("seq")))
            )
            header = mapping(_of(session).get("header"))
            # pond goes by the file's name, which for a topic is longer than the id.
            session["id"] = name(header.get("id")) or session["id"]
            records = [header, *(_of(m).get("raw_record") for m in messages)]
            if ("openclaw", session["id"]) in self._held:
                # Without an id, a record cannot be matched with the host's copy of it.
                records = [record for record in records if "id" in mapping(record)]
            yield _stream(unit, session, filter(None, map(mapping, records)))


def _sessions(path: Path) -> Iterator[tuple[Json, list[Json]] | Problem]:
    """Each session with its messages, which are given their `parts`."""
    session: Json | None = None
    messages: list[Json] = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            kind, data = _event(line)
            if kind == "session" and name(data.get("id")):
                if session:
                    yield session, messages
                session, messages = data, []
            # A line that follows a broken one must not be credited to the session before that.
            elif kind == "message" and session and data.get("session_id") == session["id"]:
                messages.append(data | {"parts": []})
            elif kind == "part" and messages and _is_part_of(data, messages[-1]):
                messages[-1]["parts"].append(data)
            elif line.strip():
                fault = "skipped: it is no whole line of `pond copy --to FILE.jsonl`"
                yield Problem(Pond.name, str(path), fault, number)
    if session:
        yield session, messages


def _event(line: bytes) -> tuple[object, Json]:
    try:
        event = decode(line)
    except BrokenRecord:
        return None, {}
    return event.get("kind"), mapping(event.get("data"))


def _is_part_of(part: Json, message: Json) -> bool:
    owner = part.get("session_id"), part.get("message_id")
    return owner == (message["session_id"], message.get("id"))


def _is_speech(message: Json) -> bool:
    return any(_part(part).kind == "text" for part in message["parts"])


def _of(row: Json, group: str = "source") -> Json:
    return mapping(mapping(row.get("options")).get(group))


def _source_agent(session: Json) -> str:
    harness, _, kind = (name(session.get("source_agent")) or "unknown").partition("/")
    if kind and harness in ("claude-code", "opencode"):
        kind = "subagent"  # pond puts the subagent's type here
    return ALIASES.get(harness, harness) + (kind and f"/{kind}")


def _stream(unit: Unit, session: Json, records: Iterable[Json]) -> RowStream:
    source_agent, project = _source_agent(session), name(session.get("project"))
    is_openclaw = source_agent.startswith("openclaw")
    facts = Facts(
        source_agent=source_agent,
        project=project,
        agent_id=name(_of(session).get("agent_id")) if is_openclaw else None,
        parent_key=name(_of(session, "openclaw").get("parent_session_key")),
        parent_session_id=name(session.get("parent_session_id")),
        parent_message_id=name(session.get("parent_message_id")),
        created_at=instant(session.get("created_at")),
        cwd=project if project and project.startswith("/") else None,
    )
    lines = [msgspec.json.encode(record) for record in records]
    return RowStream(
        session_id=session["id"],
        name=STREAM,
        facts=facts,
        precedence=IMPORTED,
        location=str(unit.path),
        read=partial(_read, lines),
    )


def _read(lines: list[bytes], cursor: str | None) -> Rows:
    def cursor_after(taken: int) -> str:
        return f"{taken} {hashlib.sha256(b''.join(lines[:taken])).hexdigest()[:16]}"

    taken = int(cursor.partition(" ")[0]) if cursor else 0
    restarted = cursor not in (None, cursor_after(taken))
    return Rows(lines if restarted else lines[taken:], cursor_after(len(lines)), restarted)


class _PondParser:
    """Reads messages in pond's form, each with its parts."""

    def feed(self, record: bytes) -> Iterator[Event]:
        message = decode(record)
        message_id, time = name(message.get("id")), instant(message.get("timestamp"))
        if message_id is None or time is None:
            raise BrokenRecord("a message lacks its id or its time")
        parts = [_part(mapping(part)) for part in sequence(message.get("parts"))]
        if content := string(message.get("content")):
            parts.append(Part("injected", content))
        if parts:
            role = _ROLES.get(string(message.get("role")), "system")
            yield Message(message_id, role, time, tuple(parts))

    def state(self) -> bytes:
        return b""


def _part(part: Json) -> Part:
    tool, call = name(part.get("name")), name(part.get("call_id"))
    match part.get("type"):
        case "text":
            is_speech = part.get("provenance") == "conversational"
            return Part("text" if is_speech else "injected", string(part.get("text")))
        case "reasoning":
            return Part("reasoning", string(part.get("text")))
        case "file":
            return Part("file", name(part.get("file_name") or part.get("media_type")) or "file")
        case "tool_call":
            return Part("tool_call", as_text(part.get("params")), tool, call)
        case "tool_result":
            blocks = [string(mapping(block).get("text")) for block in sequence(part.get("result"))]
            text = "\n".join(filter(None, blocks)) or as_text(part.get("result"))
            return Part("tool_result", text, tool, call, part.get("is_failure") is True)
    return Part("injected", as_text(part))
