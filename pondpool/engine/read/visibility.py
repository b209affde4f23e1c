"""Which sessions a scope includes. Every query of the engine starts from this set."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from pondpool.config import Config
from pondpool.contract.scope import NO_CHATS, Owner, Scope
from pondpool.engine.catalog.reader import Catalog
from pondpool.policy.scope import admits, may_admit, stretches_in

_MOST_SCOPES = 64

Stretches = Mapping[int, set[int]]
"""The numbers of the stretches in scope, by the row id of a session that is not whole in it."""


class _Seen(Struct):
    """What one scope admits among the sessions that have been judged so far."""

    admitted: frozenset[int] = frozenset()
    highest: int = 0
    shown: frozenset[int] = frozenset()
    version: object = None


class Visible:
    """Keeps the sessions of the latest scopes, and judges only new ones on each call."""

    def __init__(self, config: Config, catalog: Catalog) -> None:
        self._catalog = catalog
        self._hide_deleted = config.archive.deleted == "hide"
        self._build: str | None = None
        self._seen: dict[Scope, _Seen] = {}

    def sessions(self, scope: Scope) -> frozenset[int] | None:
        """Session row ids, or None for all. It is the same object for as long as it is equal."""
        if not self._hide_deleted and (not scope.conditions or self._hides_nothing(scope)):
            return None
        if self._build != self._catalog.build:
            self._build = self._catalog.build
            self._seen.clear()
        seen = self._seen[scope] = self._seen.pop(scope, _Seen())
        if len(self._seen) > _MOST_SCOPES:
            del self._seen[next(iter(self._seen))]
        if seen.version != self._catalog.version:
            self._catch_up(seen, scope)
        return seen.shown

    def stretches(self, scope: Scope) -> Stretches:
        """What is in scope beside `sessions`, which holds whole sessions only."""
        sql = (
            "SELECT id, source_agent, project, agent_id, parent_key, repo, chat FROM session"
            " WHERE session_id = ? AND NOT (deleted AND ?)"
        )
        return {
            row_id: numbers
            for session_id, numbers in stretches_in(scope).items()
            for row_id, *owner in self._catalog.db.execute(sql, (session_id, self._hide_deleted))
            if may_admit(scope, Owner(*owner))
        }

    def _hides_nothing(self, scope: Scope) -> bool:
        """Most coding agents' archives hold no chat, and a query with no filter is faster."""
        any_chat = "SELECT EXISTS (SELECT 1 FROM session WHERE chat)"
        return (
            scope.conditions == NO_CHATS.conditions and not self._catalog.db.execute(any_chat).get
        )

    def _catch_up(self, seen: _Seen, scope: Scope) -> None:
        # Ids are not used again and an owner never changes, so only new rows need judging.
        rows: list[Any] = self._catalog.db.execute(
            "SELECT id, session_id, source_agent, project, agent_id, parent_key, repo, chat"
            " FROM session WHERE id > ? ORDER BY id",
            (seen.highest,),
        ).fetchall()
        if rows:
            seen.highest = rows[-1][0]
            seen.admitted |= {row[0] for row in rows if admits(scope, Owner(*row[2:]), row[1])}
        shown = seen.admitted
        if not all(
            each.chats for each in scope.conditions
        ):  # a later message can make a chat of it
            chats = self._catalog.db.execute("SELECT id FROM session WHERE chat")
            shown -= {row_id for (row_id,) in chats}
        if self._hide_deleted:
            deleted = self._catalog.db.execute("SELECT id FROM session WHERE deleted")
            shown -= {row_id for (row_id,) in deleted}
        if shown is not seen.shown and shown != seen.shown:
            seen.shown = shown
        seen.version = self._catalog.version
