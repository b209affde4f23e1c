"""What the parsers share: their state, the clock, and the pairing of calls with results."""

from collections.abc import Sequence
from operator import attrgetter
from typing import ClassVar, Literal

import msgspec
from msgspec import Struct, field

from pondpool.config.repos import presumed_repo
from pondpool.contract.rows import Part
from pondpool.harnesses.base import BrokenRecord
from pondpool.harnesses.branches import Branches
from pondpool.harnesses.events import Event, Facts, FileUse, Unused, Usage
from pondpool.harnesses.file_uses import file_uses
from pondpool.harnesses.unknown import looks_like_speech, unknown_record
from pondpool.harnesses.values import (
    BLANK,
    Json,
    as_text,
    decode,
    digest,
    instant,
    mapping,
    name,
    string,
)

_SPEECH = frozenset(("text", "file"))
_kind = attrgetter("kind")

MAX_OPEN_CALLS = 200
UNREADABLE = "pondpool.unreadable"
"""The type of a record that stands for a row which is not JSON, and keeps its bytes."""


class OpenCall(Struct, array_like=True, gc=False):
    """A tool call whose result is still to come."""

    tool: str
    message_id: str
    files: tuple[FileUse, ...]


class Response(Struct, array_like=True, gc=False):
    """The latest response, where a harness spreads one over several records."""

    key: str = ""
    label: str = ""
    """The id that the provider gave it."""
    request: str | None = None
    prompt_size: int = 0
    time: int = 0
    followed_by: Literal["prompt", "result"] | None = None


class State(Struct, omit_defaults=True):
    """All that a parser remembers between records."""

    position: int = 0
    items: int = 0
    """How many records were of the conversation itself, where a harness counts them."""
    time: int = 0
    cwd: str | None = None
    model: str | None = None
    calls: dict[str, OpenCall] = field(default_factory=dict)
    branches: Branches = field(default_factory=Branches)
    response: Response = field(default_factory=Response)
    usage: Usage | None = None
    """The latest that was reported, where a harness may report it again."""
    notes: dict[str, str] = field(default_factory=dict)
    """What only one harness needs."""


class JsonParser:
    """A `Parser` of JSON objects. A subclass supplies `read`."""

    passed_over: ClassVar[tuple[str, ...]] = ()
    """The types of records that look like conversation, and rightly give no event."""

    def __init__(self, session_id: str, state: bytes | None) -> None:
        self.session_id = session_id
        self.seen = msgspec.msgpack.decode(state, type=State) if state else State()
        self.events: list[Event] = []

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self.seen)

    def feed(self, record: bytes) -> Sequence[Event]:
        if not record.startswith(b"{") and not record.strip(BLANK):
            return ()
        self.seen.position += 1
        entry = decode(record)
        if entry.get("type") == UNREADABLE:
            raise BrokenRecord(string(entry.get("reason")))
        self.events = []
        try:
            self.read(entry)
        except RecursionError:
            raise BrokenRecord("the JSON is nested too deeply") from None
        if self.events or self.type_of(entry) in self.passed_over or not looks_like_speech(entry):
            return self.events
        raise unknown_record(self.type_of(entry))

    def read(self, entry: Json) -> None:
        """Add what the entry means to `self.events`."""
        raise NotImplementedError

    def type_of(self, entry: Json) -> object:
        return entry.get("type")

    def clock(self, written: object, otherwise: object = None) -> int:
        """A record with no readable time has that of the one before."""
        self.seen.time = instant(written) or instant(otherwise) or self.seen.time
        return self.seen.time

    def positional_id(self) -> str:
        return digest(self.session_id, self.seen.position)

    def work_in(self, folder: object) -> None:
        """The first folder is the session's project. Later ones only resolve relative paths."""
        if cwd := name(folder):
            if self.seen.cwd is None:
                self.events.append(Facts(project=cwd, cwd=cwd, repo=presumed_repo(cwd)))
            self.seen.cwd = cwd

    def call(
        self, message_id: str, call_id: object, tool: str, arguments: object, files: list[FileUse]
    ) -> Part:
        """Open a call, and add the files that it uses to those of its message."""
        calls = self.seen.calls
        uses = file_uses(tool, arguments, self.seen.cwd)
        if uses and (again := set(uses).intersection(files)):
            # Two calls use one file: the failure of either does not show that it went unused.
            for other in calls.values():
                other.files = tuple(use for use in other.files if use not in again)
            uses = tuple(use for use in uses if use not in again)
        files += uses
        if key := name(call_id):
            calls[key] = OpenCall(tool, message_id, uses)
            if len(calls) > MAX_OPEN_CALLS:
                del calls[next(iter(calls))]
        return Part("tool_call", as_text(arguments), tool, key)

    def result(self, call_id: object, text: str, failed: bool, tool: str | None = None) -> Part:
        """Close a call. `tool` serves where the call was not seen."""
        key = name(call_id)
        if call := self.seen.calls.pop(key or "", None):
            tool = call.tool
            if failed and call.files:
                self.events.append(Unused(call.message_id, call.files))
        return Part("tool_result", text, tool, key, failed)


def speaker(message: Json) -> str | None:
    """Who spoke, if this is plainly speech. It saves a record whose own type is lost."""
    role = string(message.get("role")).lower()
    return role if role in ("user", "assistant") and "content" in message else None


def blocks(content: object) -> list[Json]:
    """Content as a list of blocks, however it was written."""
    if type(content) is str:
        return [{"type": "text", "text": content}]
    if type(content) is not list:
        content = [] if content is None else [content]
    return [
        block if type(block) is dict else {"type": "text", "text": as_text(block)}
        for block in content
    ]


def result_text(content: object) -> str:
    """The text of a tool's output, without its images."""
    if type(content) is not list:
        return as_text(content)
    return "\n".join(filter(None, map(_block_text, blocks(content))))


def _block_text(block: Json) -> str:
    if "text" in block:
        return as_text(block["text"])
    binary = any(key in block for key in ("data", "source", "image_url", "encrypted_content"))
    return f"[{name(block.get('type')) or 'data'}]" if binary else as_text(block)


def attachment(block: Json) -> Part:
    """A picture or a document, by its name or its type and never by its bytes."""
    labels = (
        *(block.get(key) for key in ("filename", "fileName", "title", "mimeType", "mime")),
        mapping(block.get("source")).get("media_type"),
    )
    return Part("file", next(filter(None, map(name, labels)), "image"))


def is_spoken(parts: Sequence[Part]) -> bool:
    return not _SPEECH.isdisjoint(map(_kind, parts))


def content_digest(parts: Sequence[Part], *context: object) -> str:
    return digest(context, [(part.text, part.call_id) for part in parts])
