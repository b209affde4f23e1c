"""Resolve the ids that callers give, among the sessions in their scope and no others."""

from typing import NamedTuple

from msgspec.structs import replace

from pondpool.contract.errors import not_found
from pondpool.contract.ids import (
    SHORT_CHARS,
    ambiguous_message,
    ambiguous_session,
    ambiguous_short_id,
    not_a_message,
    sessions_named,
    short_id,
)
from pondpool.contract.layouts.escape import field
from pondpool.contract.rows import (
    Answer,
    Brief,
    MessageView,
    Report,
    SearchAnswer,
    Session,
    SessionList,
    SessionPage,
)
from pondpool.engine.catalog.reader import Catalog, id_key
from pondpool.engine.read.rows import MESSAGES, MessageRow
from pondpool.engine.read.visibility import Stretches

_SESSIONS = "SELECT id, session_id, coalesce(agent_id, harness) FROM session"


class _Named(NamedTuple):
    """A session, with the agent or harness that holds it."""

    row: int
    session_id: str
    holder: str

    @property
    def qualified(self) -> str:
        """Tells apart the sessions of two agents or harnesses that share an id."""
        return f"{self.session_id}@{self.holder}"


class Ids:
    """Finds sessions and messages by id. What is out of scope does not exist for it."""

    def __init__(
        self, catalog: Catalog, visible: frozenset[int] | None, scope: str, stretches: Stretches
    ) -> None:
        self._catalog = catalog
        self._visible = visible
        self._scope = scope
        self.stretches = stretches

    def sees(self, session: int) -> bool:
        return self._visible is None or session in self._visible or session in self.stretches

    def sees_message(self, message: MessageRow) -> bool:
        stretches = self.stretches.get(message.session, [message.stretch])
        return self.sees(message.session) and message.stretch in stretches

    def in_scope(self, session: int) -> str:
        """The SQL condition that a message of this session must meet."""
        numbers = self.stretches.get(session)
        return f"stretch IN ({', '.join(map(str, numbers))})" if numbers else "true"

    def whole_session(self, given: str) -> int:
        if (session := self.session(given)) in self.stretches:
            raise not_found("session", field(given), self._scope)
        return session

    def session(self, given: str) -> int:
        return self._only(given, self._named(given))

    def session_or_message(self, given: str) -> tuple[int, MessageRow | None]:
        is_session = self._exactly(given) or (len(given) == SHORT_CHARS and self._named(given))
        if not is_session and (found := self.messages_named(given)):
            message = self._original(given, found)
            return message.session, message
        return self.session(given), None

    def message(self, given: str, session_id: str | None) -> MessageRow:
        if found := self.messages_named(given, self.session(session_id) if session_id else None):
            return self._original(given, found)
        if self._exactly(given):
            raise not_a_message(given)
        raise not_found("message", field(given), self._scope)

    def messages_named(self, message_id: str, session: int | None = None) -> list[MessageRow]:
        rows = self._catalog.db.execute(
            f"{MESSAGES} WHERE id_key = ? ORDER BY copy_of IS NOT NULL, id", (id_key(message_id),)
        )
        return [
            message
            for message in map(MessageRow._make, rows)
            if message_id in (message.message_id, short_id(message.message_id))
            if self.sees_message(message) and session in (None, message.session)
        ]

    def messages_in(self, session_id: str, message_id: str) -> list[MessageRow]:
        sessions = self._exactly(session_id)
        return [found for each in sessions for found in self.messages_named(message_id, each.row)]

    def spelled_out(self, given: str) -> str:
        """The session id that `given` is short for, or else `given`."""
        found = self._named(given)
        return found[0].session_id if len(found) == 1 else given

    def narrowed(self, answer: Answer) -> Answer:
        """Describe each session by its stretches in scope alone."""
        if not self.stretches:
            return answer
        db, sql = self._catalog.db, "SELECT session_id FROM session WHERE id = ?"
        rows = {db.execute(sql, (row,)).get: row for row in self.stretches}

        def described(session: Session) -> Session:
            if (row := rows.get(session.session_id)) is None:
                return session
            started, ended, spoken = db.execute(
                "SELECT min(timestamp), max(timestamp), count(turn) FROM message"
                f" WHERE session = ? AND {self.in_scope(row)}",
                (row,),
            ).get
            # The title is somebody's first words.
            return replace(session, title=None, started=started, ended=ended, messages=spoken)

        match answer:
            case SessionPage() | MessageView() | Brief():
                return replace(answer, session=described(answer.session))
            case Report():
                briefs = (replace(each, session=described(each.session)) for each in answer.briefs)
                return replace(answer, briefs=tuple(briefs))
            case SessionList():
                return replace(answer, sessions=tuple(map(described, answer.sessions)))
            case SearchAnswer():
                groups = (
                    replace(group, session=described(group.session)) for group in answer.groups
                )
                return replace(answer, groups=tuple(groups))
        return answer

    def _exactly(self, given: str) -> list[_Named]:
        return self._sessions("session_id = ?", given)

    def _named(self, given: str) -> list[_Named]:
        return sessions_named(given, self._starting_with)

    def _starting_with(self, prefix: str) -> list[_Named]:
        return self._sessions("session_id >= ? AND session_id < ?", prefix, prefix + "\U0010ffff")

    def _sessions(self, condition: str, *values: str | int) -> list[_Named]:
        rows = self._catalog.db.execute(f"{_SESSIONS} WHERE {condition}", values)
        return [each for each in map(_Named._make, rows) if self.sees(each.row)]

    def _only(self, given: str, found: list[_Named]) -> int:
        if not found:
            raise not_found("session", field(given), self._scope)
        if len(found) > 1:
            raise ambiguous_session(given, _distinct(found))
        return found[0].row

    def _original(self, given: str, found: list[MessageRow]) -> MessageRow:
        """Forks copy a message with its id, so only matches that differ are ambiguous."""
        first, *others = found
        if len(spellings := sorted({each.message_id for each in found})) > 1:
            raise ambiguous_short_id(given, spellings)
        parts = self._catalog.parts
        if any(
            parts(each.text_id, each.slot) != parts(first.text_id, first.slot) for each in others
        ):
            holders = [named for each in found for named in self._sessions("id = ?", each.session)]
            raise ambiguous_message(given, _distinct(holders))
        return first


def _distinct(sessions: list[_Named]) -> list[str]:
    ids_differ = len({each.session_id for each in sessions}) == len(sessions)
    return [each.session_id if ids_differ else each.qualified for each in sessions]
