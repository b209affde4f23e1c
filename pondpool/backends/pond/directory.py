"""Whose each of pond's sessions is, learned through SQL. Every scope decision rests on this."""

import math
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

import trio
from msgspec import Struct

from pondpool.backends.pond import codec
from pondpool.backends.pond.connection import Connection
from pondpool.contract.rows import Session
from pondpool.contract.scope import Owner, Scope
from pondpool.policy.scope import admits

_FRESH_SECONDS = 1.0
_BATCH = 2000
_ENTRIES = """
    SELECT session_id, source_agent, project, created_at, parent_session_id,
        json_get_string(options, 'source', 'agent_id') AS agent_id,
        json_get_string(options, 'openclaw', 'parent_session_key') AS parent_key
    FROM sessions WHERE {}"""


class Entry(Struct, frozen=True, gc=False):
    """A row of pond's `sessions`."""

    session_id: str
    source_agent: str
    project: str
    created_at: datetime
    parent_session_id: str | None
    agent_id: str | None
    parent_key: str | None

    @property
    def owner(self) -> Owner:
        return Owner(self.source_agent, self.project, self.agent_id, self.parent_key)

    def is_in(self, scope: Scope) -> bool:
        return admits(scope, self.owner, self.session_id)

    def as_row(self, messages: int = 0) -> Session:
        started = codec.milliseconds(self.created_at)
        return Session(
            self.session_id, self.source_agent, self.project, started=started, messages=messages
        )


class _Count(Struct):
    """How many sessions pond holds."""

    total: int


class _Id(Struct):
    """A session's id alone."""

    session_id: str


class Directory:
    """The sessions of a pond. It never removes one or changes its owner, so entries stay good."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._checked_at = -math.inf
        self._checking = trio.Lock()
        self._within = lru_cache(maxsize=64)(self._find_within)

    def within(self, scope: Scope) -> dict[str, Entry]:
        return self._within(scope)

    async def learn(self, pond: Connection, session_ids: Iterable[str]) -> None:
        """Look up those that are new. Some may not exist."""
        unknown = sorted(set(session_ids) - self.entries.keys())
        for start in range(0, len(unknown), _BATCH):
            condition = codec.one_of("session_id", unknown[start : start + _BATCH])
            if found := await pond.select(Entry, _ENTRIES.format(condition)):
                self.entries.update((entry.session_id, entry) for entry in found)
                self._within.cache_clear()

    async def refresh(self, pond: Connection, max_age: float = _FRESH_SECONDS) -> None:
        """Know every session that pond had `max_age` ago."""
        wanted = trio.current_time() - max_age
        async with self._checking:
            if self._checked_at > wanted:
                return
            now = trio.current_time()
            (count,) = await pond.select(_Count, "SELECT count(*) AS total FROM sessions")
            if count.total != len(self.entries):
                found = await pond.select(_Id, "SELECT session_id FROM sessions")
                await self.learn(pond, (row.session_id for row in found))
            self._checked_at = now

    def _find_within(self, scope: Scope) -> dict[str, Entry]:
        return {name: entry for name, entry in self.entries.items() if entry.is_in(scope)}
