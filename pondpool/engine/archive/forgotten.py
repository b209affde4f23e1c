"""Recognise what was forgotten, by digest, and reduce its records to husks.

A husk keeps a record's place and its links, so that the records around it parse as before.
"""

import io
import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from msgspec.structs import replace

from pondpool.engine.archive.store import Archive
from pondpool.engine.model import Event, Facts, Message

EVERY_SESSION = 0
HUSK = b'{"forgotten_by":"pondpool"'

_DIGEST_BYTES = 8
_BOM = b"\xef\xbb\xbf"
_LONGEST_LINK = 1024
_OPENING_CHARS = 120
_FIELD_NAME = re.compile(r"[\w-]*", re.ASCII)
_HEADERS = ("session", "session_meta")
_CONTAINERS = frozenset({"message", "payload", "data", "time", "session"})
_LINKS = frozenset(
    {"type", "subtype", "kind", "table", "role", "version", "timestamp", "created", "cwd"}
    | {"id", "uuid", "parentId", "parentUuid", "logicalParentUuid", "targetId", "turn_id"}
    | {"sessionId", "agentId", "isSidechain", "directory", "ordinal", "seq", "time_created"}
    | {"parent_id", "parentID", "forked_from_id", "call_id", "model"}
)


def _digest(kind: bytes, *fields: str | int | bytes) -> bytes:
    hasher = blake2b(digest_size=_DIGEST_BYTES, person=kind)
    for field in fields:
        data = field if isinstance(field, bytes) else str(field).encode(errors="surrogatepass")
        hasher.update(b"%d:%b" % (len(data), data))
    return hasher.digest()


def record_digest(record: bytes) -> bytes:
    return _digest(b"record", record.removeprefix(_BOM).strip())


def text_digest(text: str) -> bytes:
    return _digest(b"text", text.strip())


def opening(text: str) -> str:
    """Harnesses repeat prompts cut short, so a prompt is known by its start as well."""
    return text.strip()[:_OPENING_CHARS]


def copy_digests(events: Iterable[Event]) -> Iterator[bytes]:
    """What names these messages in any fork."""
    for event in events:
        if isinstance(event, Message) and event.fingerprint:
            yield _digest(b"copy", event.fingerprint)


def message_digests(message: Message) -> tuple[bytes, bytes]:
    """A rewrite may change a message's text or its id, but hardly both."""
    texts = (part.text for part in message.parts)
    return (
        _digest(b"id", message.timestamp, message.role, message.message_id),
        _digest(b"content", message.timestamp, message.role, *texts),
    )


UNTITLED = _digest(b"untitled")
"""Stands for the title and options that a session's source gives outside its records."""


def _packed(archive: Archive, session: int) -> bytes:
    return archive.value("SELECT digests FROM forgotten WHERE session = ?", session) or b""


def load(archive: Archive, session: int) -> set[bytes]:
    packed = _packed(archive, session)
    return {packed[at : at + _DIGEST_BYTES] for at in range(0, len(packed), _DIGEST_BYTES)}


def add(archive: Archive, session: int, digests: Iterable[bytes]) -> None:
    packed = b"".join(sorted(load(archive, session).union(digests)))
    archive.db.execute("REPLACE INTO forgotten VALUES (?, ?)", (session, packed))


def holds(digests: set[bytes], record: bytes, events: Sequence[Event]) -> bool:
    """Whether this record is, or merely echoes, something forgotten."""
    if record.startswith(HUSK) or not record.strip():
        return False
    if record_digest(record) in digests:
        return True
    messages = [event for event in events if isinstance(event, Message)]
    if not messages:
        forms = (form for text in texts(record) for form in {text, opening(text)})
        return any(text_digest(form) in digests for form in forms)
    return any(not digests.isdisjoint(message_digests(message)) for message in messages)


class Copies:
    """The messages that no fork may bring back. They can be millions, and every sync needs them,
    so they are searched as they are stored, in order."""

    def __init__(self, archive: Archive) -> None:
        self._packed = _packed(archive, EVERY_SESSION)
        self._places = range(0, len(self._packed), _DIGEST_BYTES)

    def __bool__(self) -> bool:
        return bool(self._packed)

    def __contains__(self, digest: bytes) -> bool:
        return self._at(bisect_left(self._places, digest, key=self._at) * _DIGEST_BYTES) == digest

    def _at(self, place: int) -> bytes:
        return self._packed[place : place + _DIGEST_BYTES]


def is_copy(copies: Copies, events: Sequence[Event]) -> bool:
    """Whether these events are a fork's copy of a forgotten message."""
    return any(digest in copies for digest in copy_digests(events))


def husk(record: bytes) -> bytes:
    kept = json.dumps(_links(_decode(record)), separators=(",", ":")).encode()
    end = b"\r" if record.endswith(b"\r") else b""
    return HUSK + (b"}" if kept == b"{}" else b"," + kept[1:]) + end


def without_husks(blocks: Iterable[bytes], *, keep_headers: bool) -> Iterator[bytes]:
    """A line may span blocks: a long one does, and so does one whose end was written later."""
    in_husk = in_kept_line = False
    for block in blocks:
        for piece in io.BytesIO(block):
            is_unended = not piece.endswith(b"\n")
            is_gone = piece.startswith(HUSK) or (in_husk and piece.isspace())
            if is_gone and keep_headers and _is_header(piece):
                piece, is_gone = b"{" + piece.removeprefix(HUSK + b","), False
            if not is_gone:
                yield piece
                in_kept_line = is_unended
            elif in_kept_line and not is_unended:
                yield b"\n"
                in_kept_line = False
            in_husk = is_gone and is_unended


def _is_header(husk: bytes) -> bool:
    links = _links(_decode(husk))
    # Codex's oldest files start with a line that has no type.
    return links.get("type") in _HEADERS or links.keys() == {"id", "timestamp"}


def texts(record: bytes, *, with_numbers: bool = False) -> Iterator[str]:
    """Every string that a husk would lose. JSON inside a string is opened as well."""
    whole = _decode(record)
    pending: list[object] = [_without_links(whole)]
    if whole is None:
        pending.append(record.decode(errors="replace"))
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += (inner for key, inner in value.items() if key != "type")
            # Harnesses also use paths and questions as keys.
            yield from (key for key in value if not _FIELD_NAME.fullmatch(key))
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str) and value:
            yield value
            if value[0] in "{[":
                pending.append(_decode(value))
        elif with_numbers and isinstance(value, int):
            yield str(value)


def without_title(facts: Facts) -> Facts:
    return replace(facts, title=None, options=None)


def _decode(text: bytes | str) -> object:
    if isinstance(text, bytes):
        text = text.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _is_link(key: str, value: object) -> bool:
    return key in _LINKS and not isinstance(value, dict | list) and len(str(value)) < _LONGEST_LINK


def _links(value: object, depth: int = 3) -> dict[str, object]:
    if not isinstance(value, dict) or not depth:
        return {}
    return {
        key: inner if key in _LINKS else _links(inner, depth - 1)
        for key, inner in value.items()
        if _is_link(key, inner) or (key in _CONTAINERS and isinstance(inner, dict))
    }


def _without_links(value: object, depth: int = 3) -> object:
    if not isinstance(value, dict) or not depth:
        return value
    return [
        _without_links(inner, depth - 1) if key in _CONTAINERS else {key: inner}
        for key, inner in value.items()
        if not _is_link(key, inner)
    ]
