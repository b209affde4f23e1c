"""Resolve the ids that callers give, among the sessions in their reach and no others."""

from typing import NamedTuple

from pondpool.contract.errors import RecallError, not_found
from pondpool.contract.layouts.escape import field
from pondpool.engine.catalog.reader import Catalog, id_key
from pondpool.engine.read.rows import MESSAGES, MessageRow
from pondpool.engine.read.visibility import Stretches

_SHORTEST_PREFIX = 8
_MOST_LISTED = 20
_SESSIONS = "SELECT id, session_id, coalesce(agent_id, harness) FROM session"


class _Named(NamedTuple):
    row: int
    session_id: str
    keeper: str

    @property
    def qualified(self) -> str:
        """Tells apart the sessions of two agents or harnesses that share an id."""
        return f"{self.session_id}@{self.keeper}"


class Ids:
    def __init__(
        self, catalog: Catalog, visible: frozenset[int] | None, scope: str, stretches: Stretches
    ) -> None:
        self._catalog = catalog
        self._visible = visible
        self._scope = scope
        self.stretches = stretches

    def sees(self, session: int) -> bool:
        return self._visible is None or session in self._visible or session in self.stretches

    def in_reach(self, session: int) -> str:
        """The SQL condition that a message of this session must meet."""
        numbers = self.stretches.get(session)
        return f"stretch IN ({', '.join(map(str, numbers))})" if numbers else "true"

    def whole_session(self, given: str) -> int:
        if (session := self.session(given)) in self.stretches:
            raise not_found("session", field(given), self._scope)
        return session

    def session(self, given: str) -> int:
        return self._only(given, self._exactly(given) or self._loosely(given))

    def session_or_message(self, given: str) -> tuple[int, MessageRow | None]:
        if not self._exactly(given) and (found := self.messages_named(given)):
            message = self._original(given, found)
            return message.session, message
        return self.session(given), None

    def message(self, given: str, session_id: str | None) -> MessageRow:
        if found := self.messages_named(given, self.session(session_id) if session_id else None):
            return self._original(given, found)
        if self._exactly(given):
            raise RecallError("invalid", f"{field(given)} is a session; pond_get_session reads it")
        raise not_found("message", field(given), self._scope)

    def messages_named(self, message_id: str, session: int | None = None) -> list[MessageRow]:
        rows = self._catalog.db.execute(
            f"{MESSAGES} WHERE id_key = ? AND message_id = ? ORDER BY copy_of IS NOT NULL, id",
            (id_key(message_id), message_id),
        )
        return [
            message
            for message in map(MessageRow._make, rows)
            if self.sees(message.session) and session in (None, message.session)
            if message.stretch in self.stretches.get(message.session, [message.stretch])
        ]

    def spelled_out(self, given: str) -> str:
        """The session id that `given` is short for, or else `given`."""
        found = self._exactly(given) or self._loosely(given)
        return found[0].session_id if len(found) == 1 else given

    def _exactly(self, given: str) -> list[_Named]:
        return self._sessions("session_id = ?", given)

    def _loosely(self, given: str) -> list[_Named]:
        bare = given.rpartition("@")[0]
        if qualified := [each for each in self._exactly(bare) if each.qualified == given]:
            return qualified
        if len(given) < _SHORTEST_PREFIX:
            return []
        # A subagent's id can start with its parent's, and must not make that one ambiguous.
        longer = self._sessions("session_id > ? AND session_id < ?", given, given + "\U0010ffff")
        return [each for each in longer if "/" not in each.session_id[len(given) :]]

    def _sessions(self, condition: str, *values: str | int) -> list[_Named]:
        rows = self._catalog.db.execute(f"{_SESSIONS} WHERE {condition}", values)
        return [each for each in map(_Named._make, rows) if self.sees(each.row)]

    def _only(self, given: str, found: list[_Named]) -> int:
        if not found:
            raise not_found("session", field(given), self._scope)
        if len(found) > 1:
            raise RecallError(
                "invalid", f"{field(given)} names several sessions; give one of {_listed(found)}"
            )
        return found[0].row

    def _original(self, given: str, found: list[MessageRow]) -> MessageRow:
        """Forks copy a message with its id, so only matches that differ are ambiguous."""
        first, *others = found
        parts = self._catalog.parts
        if any(
            parts(each.text_id, each.slot) != parts(first.text_id, first.slot) for each in others
        ):
            holders = [named for each in found for named in self._sessions("id = ?", each.session)]
            raise RecallError(
                "invalid",
                f"several sessions have a message {field(given)}; "
                f"give one of these as session_id: {_listed(holders)}",
            )
        return first


def _listed(sessions: list[_Named]) -> str:
    ids_differ = len({each.session_id for each in sessions}) == len(sessions)
    names = [field(each.session_id if ids_differ else each.qualified) for each in sessions]
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more
