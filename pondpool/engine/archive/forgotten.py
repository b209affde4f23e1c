"""Recognise what was forgotten, by digest, and reduce its records to husks.

A husk keeps a record's place and its links, so that the records around it parse as before.
"""

import io
import json
import re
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


def copy_digest(fingerprint: str) -> bytes:
    return _digest(b"copy", fingerprint)


def message_digests(message: Message) -> tuple[bytes, bytes]:
    """A rewrite may change a message's text or its id, but hardly both."""
    texts = (part.text for part in message.parts)
    return (
        _digest(b"id", message.timestamp, message.role, message.message_id),
        _digest(b"content", message.timestamp, message.role, *texts),
    )


UNTITLED = _digest(b"untitled")
"""Stands for the title and options that a session's source gives outside its records."""


def load(archive: Archive, session: int) -> set[bytes]:
    packed = archive.value("SELECT digests FROM forgotten WHERE session = ?", session) or b""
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


def is_copy(digests: set[bytes], events: Sequence[Event]) -> bool:
    """Whether these events are a fork's copy of a forgotten message."""
    return any(
        isinstance(event, Message) and copy_digest(event.fingerprint or "") in digests
        for event in events
    )


def husk(record: bytes) -> bytes:
    kept = json.dumps(_links(_decode(record)), separators=(",", ":")).encode()
    return HUSK + (b"}" if kept == b"{}" else b"," + kept[1:])


def without_husks(data: bytes) -> bytes:
    if HUSK not in data:
        return data
    return b"".join(line for line in io.BytesIO(data) if not line.startswith(HUSK))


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
