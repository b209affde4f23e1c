"""Count once what forks, rewrites and streaming repeat: messages, and responses' usage."""

from collections.abc import Callable, Collection, Iterable
from hashlib import blake2b
from typing import Any

import apsw
from msgspec import Struct
from msgspec.structs import astuple

from pondpool.engine.catalog.reader import as_list
from pondpool.engine.catalog.rows import BufferedMessage, MessageBuffer
from pondpool.harnesses.events import Event, Message, Spend, Usage

_MOST_TOKENS = 1 << 40


class _Response(Struct, gc=False):
    """A row of the `response` table: a response's usage, and the message that counts it."""

    key: int
    message: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost_usd: float | None
    cache_write_1h: int


class Deduper:
    """Links copies to their originals, and counts each response once, for one block's events.

    `namesakes` are the stored messages that have these events' ids. A fingerprint that is also an
    id is found among them, and so needs no row in `original`. `is_fork(session)` says whether that
    session copied this one.
    """

    def __init__(
        self,
        db: apsw.Connection,
        rows: MessageBuffer,
        events: Iterable[Event],
        namesakes: Iterable[BufferedMessage],
        is_fork: Callable[[int], bool],
    ) -> None:
        self._db = db
        self._rows = rows
        self._is_fork = is_fork
        self._fingerprints: dict[str, int] = {}
        self._keys: dict[str, int] = {}
        for event in events:
            if isinstance(event, Message):
                if event.fingerprint and event.fingerprint != event.message_id:
                    self._fingerprints[event.fingerprint] = _digest(event.fingerprint)
            elif not isinstance(event, Spend):
                continue
            if event.usage:
                self._keys[event.usage.response] = _digest(event.usage.response)
        found = _look_up(db, "original", self._fingerprints.values())
        self._originals: dict[int | str, int] = dict(found)
        self._originals.update((row.message_id, row.id) for row in namesakes if not row.copy_of)
        found = _look_up(db, "response", self._keys.values())
        self._responses = {row[0]: _Response(*row) for row in found}
        self._new_originals: dict[int, int] = {}
        self._new_responses: dict[int, _Response] = {}

    def link(self, row: BufferedMessage, fingerprint: str) -> None:
        """Make `row` an original, or a copy of one."""
        name = self._fingerprints.get(fingerprint, fingerprint)
        first = self._originals.get(name)
        original = self._rows.get(first) if first else None
        if original and original.session != row.session:
            if not self._is_fork(original.session):
                row.copy_of = original.id
                return
            for copy in (original, *self._rows.select("message m WHERE copy_of = ?", original.id)):
                self._rows.renew(copy, keep_references=False)
                copy.copy_of = row.id
                _clear_usage(copy)  # it is counted again as this session reports it
        if isinstance(name, int):
            self._originals[name] = self._new_originals[name] = row.id

    def count(self, row: BufferedMessage, usage: Usage) -> None:
        """Count a response's usage on `row`, unless another message already counts it."""
        digest = self._keys[usage.response]
        figures = (usage.input, usage.output, usage.cache_read, usage.cache_write)
        if min(figures) < 0 or max(figures) > _MOST_TOKENS:
            return
        new = _Response(digest, row.id, *figures, usage.cost_usd, usage.cache_write_1h)
        old = self._responses.get(digest)
        bearer = self._rows.get(old.message) if old else None
        if old and bearer:
            is_ours = bearer.session == row.session
            # A fork may have copied a response before its last report.
            if not is_ours and new.output <= old.output:
                new = _Response(*astuple(old))
            if is_ours or not self._is_fork(bearer.session):
                row = bearer
            new.message = row.id
            if new == old:
                return
            self._add(bearer, old, -1)
        self._add(row, new, 1)
        self._responses[digest] = self._new_responses[digest] = new

    def save(self) -> None:
        self._db.executemany("REPLACE INTO original VALUES (?, ?)", self._new_originals.items())
        responses = map(astuple, self._new_responses.values())
        self._db.executemany("REPLACE INTO response VALUES (?, ?, ?, ?, ?, ?, ?, ?)", responses)

    def _add(self, row: BufferedMessage, response: _Response, sign: int) -> None:
        row.input_tokens = (row.input_tokens or 0) + sign * response.input
        row.output_tokens = (row.output_tokens or 0) + sign * response.output
        row.cache_read_tokens = (row.cache_read_tokens or 0) + sign * response.cache_read
        row.cache_write_tokens = (row.cache_write_tokens or 0) + sign * response.cache_write
        if response.cache_write_1h:
            before = row.cache_write_1h_tokens or 0
            row.cache_write_1h_tokens = before + sign * response.cache_write_1h
        if response.cost_usd is not None:
            row.cost_usd = (row.cost_usd or 0) + sign * response.cost_usd
        reads = row.input_tokens + row.cache_read_tokens + row.cache_write_tokens
        if sign < 0 and not (reads or row.output_tokens):
            _clear_usage(row)
        self._rows.put(row)


def _look_up(db: apsw.Connection, table: str, keys: Collection[int]) -> Iterable[Any]:
    sql = f"SELECT t.* FROM json_each(?) j CROSS JOIN {table} t ON t.rowid = j.value"
    return db.execute(sql, (as_list(keys),)) if keys else ()


def _clear_usage(row: BufferedMessage) -> None:
    row.input_tokens = row.output_tokens = row.cost_usd = None
    row.cache_read_tokens = row.cache_write_tokens = row.cache_write_1h_tokens = None


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
