"""Turn objects that change in place into a log of records that only grows.

{"type": "session", "session": ROW}
{"type": "message", "message": ROW, "parts": [ROW, …]}    again whenever it changes
                                                          (opencode 2's ROW holds its parts)
{"type": "removed", "id": ID, "until": ID or null}        these messages were deleted
{"type": "revert", "id": ID or null}                      the session is undone from here
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Protocol

import msgspec
from msgspec import Struct, field

from pondpool.harnesses.base import BrokenRecord, Rows
from pondpool.harnesses.databases import unreadable_record
from pondpool.harnesses.values import Json, decode, digest, embedded, mapping, name, sequence

_encode = msgspec.json.encode


class Session(Protocol):
    """A session in the database, or in the tree of files."""

    row: Json
    stamp: str
    """Changes when anything in the session does."""

    def versions(self) -> dict[str, str]:
        """From the id of each message, in order, to a value that changes with it or its parts."""

    def load(self, message_id: str) -> list[Json]:
        """A message's row, then those of its parts, each with its `data` still in bytes."""


class _Archived(Struct, array_like=True):
    """What the log already holds of a session. It is kept in the stream's cursor."""

    session: str = ""
    revert: str | None = None
    versions: dict[str, str] = field(default_factory=dict)


def read_changes(session: Session, cursor: str | None) -> Rows:
    stamp, _, saved = (cursor or "").partition(" ")
    if cursor and stamp == session.stamp:
        return Rows((), cursor)
    before = msgspec.json.decode(saved, type=_Archived) if saved else _Archived()
    now = _Archived(
        digest({key: value for key, value in session.row.items() if not key.startswith("time")}),
        name(embedded(session.row.get("revert")).get("messageID")),
        session.versions(),
    )
    if last := next(reversed(now.versions), None):
        now.versions[last] = _progress(session.load(last)) or now.versions[last]
    else:
        now.versions = before.versions  # emptied by a clean-up, not undone by the user
    return Rows(_changes(session, before, now), f"{session.stamp} {_encode(now).decode()}")


def _progress(rows: list[Json]) -> str | None:
    """A running tool rewrites its row with each line of output. That is no new version."""
    found = [embedded(row["data"]) for row in rows]
    found += (mapping(part) for data in found[:1] for part in sequence(data.get("content")))
    states = [mapping(data.get("state")).get("status") for data in found]
    return digest(states) if "running" in states else None


def _changes(session: Session, before: _Archived, now: _Archived) -> Iterator[bytes]:
    if now.session != before.session:
        yield _encode({"type": "session", "session": session.row})
    if before.revert and before.revert != now.revert:
        yield _encode({"type": "revert", "id": None})
    runs = [(kept, next(ids)) for kept, ids in groupby(before.versions, now.versions.__contains__)]
    for (kept, first), (_, until) in zip(runs, [*runs[1:], (True, None)], strict=False):
        if not kept:
            yield _encode({"type": "removed", "id": first, "until": until})
    for message_id, version in now.versions.items():
        if before.versions.get(message_id) != version:
            yield from _message(session.load(message_id))
    if now.revert and before.revert != now.revert:
        yield _encode({"type": "revert", "id": now.revert})


def _message(rows: list[Json]) -> Iterator[bytes]:
    for row in rows:
        try:
            row["data"] = decode(row["data"])
        except BrokenRecord as error:
            yield unreadable_record(f"{row.get('id')}: {error}", row["data"])
            row["data"] = {}
    if rows:
        yield _encode({"type": "message", "message": rows[0], "parts": rows[1:]})
