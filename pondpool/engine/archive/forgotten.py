"""Recognise what was forgotten, by digest, and reduce its records to husks.

A husk keeps a record's place and its links, so that the records around it parse as before.
"""

import io
import json
import re
from base64 import b64decode
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from itertools import count

import msgspec
from msgspec.structs import replace

from pondpool.engine.archive.store import Archive, ArchivedSession
from pondpool.harnesses.copies import Origin
from pondpool.harnesses.events import Event, Facts, Message, Repeat
from pondpool.registry import HEADER_TYPES, LINK_CONTAINERS, LINK_KEYS

Digests = Container[bytes]

EVERY_SESSION = 0
HUSK = b'{"forgotten_by":"pondpool"'

_DIGEST_BYTES = 8
_LONGEST_LINK = 1024
_OPENING_CHARS = 120
_GIST_CHARS = 60
_SHORTEST_TELLING = 24
"""Shorter words, such as `continue`, turn up by chance inside longer text."""
_TITLE_END = re.compile(r"(?: \((?:branch|fork)(?: #?\d+)?\)|…)+$", re.IGNORECASE)
_TAG = re.compile(r"</?[\w-]{1,40}>")
_RUN_OF_TEXT = re.compile(r"[^\0-\x08\x0e-\x1f\ufffd]{3,}")
_FIELD_NAME = re.compile(r"[\w-]*", re.ASCII)


def _digest(kind: bytes, *fields: str | int | bytes) -> bytes:
    hasher = blake2b(digest_size=_DIGEST_BYTES, person=kind)
    for field in fields:
        data = field if isinstance(field, bytes) else str(field).encode(errors="surrogatepass")
        hasher.update(b"%d:%b" % (len(data), data))
    return hasher.digest()


def record_digest(record: bytes) -> bytes:
    return _digest(b"record", record.removeprefix(BOM_UTF8).strip())


def text_digest(text: str) -> bytes:
    return _digest(b"text", text.strip())


def opening(text: str) -> str:
    """Harnesses repeat prompts cut short, so a prompt is known by its start as well."""
    return text.strip()[:_OPENING_CHARS]


def _gist(text: str) -> str:
    """How a text starts on one line, as in a title, without what a harness puts after that."""
    return _TITLE_END.sub("", " ".join(text.lstrip()[: 8 * _GIST_CHARS].split()))[:_GIST_CHARS]


def is_telling(text: str) -> bool:
    return len(text) >= _SHORTEST_TELLING or (len(text) > 3 and any(map(str.isdigit, text)))


def marks(text: str, *, is_speech: bool) -> set[bytes]:
    """The digests by which an echo of this text is known, however short it is."""
    forms = {text}
    if is_speech:
        first_line = _gist(text.strip().partition("\n")[0])
        forms |= {opening(text), _gist(text), first_line if is_telling(first_line) else text}
    return {text_digest(form) for form in forms if form.strip()}


def is_marked(digests: Digests, text: str) -> bool:
    return any(text_digest(form) in digests for form in {text, opening(text), _gist(text)})


def names(fingerprints: Iterable[str]) -> frozenset[bytes]:
    return frozenset(_digest(b"copy", fingerprint) for fingerprint in fingerprints)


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


def file_digest(name: str) -> bytes:
    """What names a side file, whatever it holds."""
    return _digest(b"file", name)


UNTITLED = _digest(b"untitled")
"""Stands for the title and options that a session's source gives outside its records."""
HEIR = _digest(b"heir")
"""Says that a session drew on a forgotten one, so that any forgotten text may echo in it."""
REPEATS = _digest(b"repeats")
"""Stands for each `Repeat` in a session, even those to come."""
WHOLE = _digest(b"whole")
"""Stands for all of a session's records, even those to come."""


def _packed(archive: Archive, session: int) -> bytes:
    return archive.value("SELECT digests FROM forgotten WHERE session = ?", session) or b""


def pack(digests: Iterable[bytes]) -> bytes:
    return b"".join(sorted(digests))


def unpack(packed: bytes) -> set[bytes]:
    return {packed[at : at + _DIGEST_BYTES] for at in range(0, len(packed), _DIGEST_BYTES)}


def load(archive: Archive, session: int) -> set[bytes]:
    return unpack(_packed(archive, session))


def add(archive: Archive, session: int, digests: set[bytes]) -> None:
    """A title from outside the records goes at once. Records go when they are next derived."""
    if not digests:
        return
    packed = pack(load(archive, session) | digests)
    archive.db.execute("REPLACE INTO forgotten VALUES (?, ?)", (session, packed))
    if UNTITLED in digests:
        sql = "SELECT id, facts FROM stream WHERE session = ?"
        for stream, facts in archive.rows(sql, session):
            kept = msgspec.json.encode(without_title(msgspec.json.decode(facts, type=Facts)))
            archive.db.execute("UPDATE stream SET facts = ? WHERE id = ?", (kept.decode(), stream))
        archive.note_residue()


def holds(digests: set[bytes], record: bytes, events: Sequence[Event]) -> bool:
    """Whether this record is, or merely echoes, something forgotten."""
    if record.startswith(HUSK) or not record.strip():
        return False
    if WHOLE in digests or record_digest(record) in digests:
        return True
    if REPEATS in digests and Repeat() in events:
        return True
    messages = (event for event in events if isinstance(event, Message))
    is_message = any(not digests.isdisjoint(message_digests(message)) for message in messages)
    return is_message or is_echo(digests, record, events)


def is_echo(digests: Digests, record: bytes, events: Sequence[Event]) -> bool:
    """Whether a harness has repeated forgotten text here: in an event, a title, the log of a
    request, or the history that it keeps beside a summary. Said again, the same words are new."""
    messages = [event for event in events if isinstance(event, Message)]
    kinds = {part.kind for each in messages if not each.is_relayed for part in each.parts}
    if record.startswith(HUSK) or not kinds <= {"summary", "injected"}:
        return False
    found = {*texts(record), *(p.text for each in messages if each.is_relayed for p in each.parts)}
    if "summary" not in kinds:  # a harness wraps what it repeats in reminders and tags
        found |= {part for text in found for part in (*text.splitlines(), *_TAG.split(text))}
    return any(is_marked(digests, text) for text in found)


class Everywhere:
    """The messages that no fork may bring back, and their marks. They can be millions, and every
    sync needs them, so they are searched as they are stored, in order."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._packed = _packed(archive, EVERY_SESSION)

    def __bool__(self) -> bool:
        return bool(self._packed)

    def __contains__(self, digest: object) -> bool:
        places = range(0, len(self._packed), _DIGEST_BYTES)
        return isinstance(digest, bytes) and (
            self._at(bisect_left(places, digest, key=self._at) * _DIGEST_BYTES) == digest
        )

    def add(self, digests: set[bytes]) -> None:
        add(self._archive, EVERY_SESSION, digests)
        self._packed = _packed(self._archive, EVERY_SESSION)

    def _at(self, place: int) -> bytes:
        return self._packed[place : place + _DIGEST_BYTES]


def is_copy(copies: Digests, events: Sequence[Event]) -> bool:
    """Whether these events are a fork's copy of a forgotten message."""
    return any(
        _digest(b"copy", name) in copies
        for event in events
        if isinstance(event, Message)
        for name in filter(None, (event.fingerprint, event.copied_from))
    )


def current_edition(everywhere: Digests, archived: ArchivedSession) -> Origin:
    """What a hand-off of this session is a copy of: its first edition that is not forgotten."""
    editions = (Origin(archived.harness, archived.session_id, number) for number in count())
    return next(each for each in editions if _digest(b"copy", each.name) not in everywhere)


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
    return links.get("type") in HEADER_TYPES or links.keys() == {"id", "timestamp"}


def texts(record: bytes, *, with_numbers: bool = False, with_keys: bool = False) -> Iterator[str]:
    """Every string that a husk would lose. JSON and Base64 in a string are opened as well."""
    whole = _decode(record)
    pending: list[object] = [_without_links(whole)]
    if whole is None:
        pending.append(record.decode(errors="replace"))
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += (inner for key, inner in value.items() if key != "type")
            yield from _unpacked(value.get("base64"))
            # Harnesses also use paths and questions as keys.
            yield from (key for key in value if with_keys or not _FIELD_NAME.fullmatch(key))
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str) and value:
            yield value
            if value[0] in "{[":
                pending.append(_decode(value))
        elif with_numbers and isinstance(value, int):
            yield str(value)


def _unpacked(value: object) -> list[str]:
    """The runs of text in bytes that a record keeps as Base64, such as a protobuf."""
    if isinstance(value, str):
        with suppress(ValueError):
            return _RUN_OF_TEXT.findall(b64decode(value).decode(errors="replace"))
    return []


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
    return (
        key in LINK_KEYS and not isinstance(value, dict | list) and len(str(value)) < _LONGEST_LINK
    )


def _links(value: object, depth: int = 3) -> dict[str, object]:
    if not isinstance(value, dict) or not depth:
        return {}
    return {
        key: inner if key in LINK_KEYS else _links(inner, depth - 1)
        for key, inner in value.items()
        if _is_link(key, inner) or (key in LINK_CONTAINERS and isinstance(inner, dict))
    }


def _without_links(value: object, depth: int = 3) -> object:
    if not isinstance(value, dict) or not depth:
        return value
    return [
        _without_links(inner, depth - 1) if key in LINK_CONTAINERS else {key: inner}
        for key, inner in value.items()
        if not _is_link(key, inner)
    ]
