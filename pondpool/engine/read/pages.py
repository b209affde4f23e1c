"""Read sessions and messages from the catalog, within one scope."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from pondpool.contract import paging
from pondpool.contract.ids import (
    not_an_anchor,
)
from pondpool.contract.requests import MessageRequest, SessionRequest
from pondpool.contract.rows import (
    Call,
    MessageView,
    Part,
    Session,
    SessionPage,
    Transcript,
    Turn,
    WholeMessage,
)
from pondpool.contract.scope import Owner
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.rows import MESSAGES, MessageRow, session_row
from pondpool.engine.read.work import END, SessionWork
from pondpool.policy.redaction import Redactor
from pondpool.work.calls import as_call, with_subjects

_TOOL_PARTS = ("tool_call", "tool_result")


T = TypeVar("T")


class Memo:
    """Keeps the last thing that was worked out, as what is long is asked for page after page."""

    def __init__(self) -> None:
        self._key: object = None
        self._value: Any = None

    def get(self, key: object, work: Callable[[], T]) -> T:
        if key != self._key:
            self._key = self._value = None  # two long values must not be held at once
            self._value, self._key = work(), key
        return cast("T", self._value)


class Reader:
    """Lives for one call, inside one snapshot. What is out of scope does not exist for it."""

    def __init__(self, catalog: Catalog, ids: Ids, memo: Memo) -> None:
        self._catalog = catalog
        self._db = catalog.db
        self._ids = ids
        self._memo = memo

    def page(self, request: SessionRequest) -> SessionPage:
        session, first = self._ids.session_or_message(request.id)
        first_id = first.message_id if first else None
        backwards = paging.runs_backwards(request, first_id)
        start = self._start(request, session, first)
        shown = "turn IS NOT NULL AND role = 'user'" if request.outline else "turn IS NOT NULL"

        turns: list[Turn] = []
        room, chars = paging.room(request), paging.turn_chars(request)
        found = self._from(session, start, backwards, shown, request.limit)
        for message in found:
            turns.append(paging.as_turn(message.heading, self._parts(message), chars))
            if (room := room - len(turns[-1].text)) < 0:
                break

        info = session_row(self._db, session)
        if found and not request.outline and session not in self._ids.stretches:
            # The common case costs no count, however long the session is.
            total, above = info.messages, (found[0].turn or 0) + backwards
        else:
            positions = self._positions(session, shown)
            total, above = len(positions), bisect_left(positions, start)
        subagents = self._subagents(info)
        page = paging.page(
            request, info, turns, first=first_id, above=above, total=total, subagents=subagents
        )
        if request.outline or request.tools == "none":
            return page
        places = sorted(message.position for message in found[: len(turns)])
        lead_start = self._lead_start(request, page, session, start)
        return self._with_calls(request, page, session, places, lead_start)

    def _lead_start(
        self, request: SessionRequest, page: SessionPage, session: int, start: int
    ) -> int | None:
        """Where the calls before a page's first turn start, unless another page shows them."""
        if page.backwards:
            return None if page.earlier or (request.is_anchored and not page.turns) else 0
        if not request.after_message_id:
            return start
        (anchor,) = self._from(session, start, True, "true", 1)
        return start if anchor.turn is None else None

    def _with_calls(
        self,
        request: SessionRequest,
        page: SessionPage,
        session: int,
        places: list[int],
        lead_start: int | None,
    ) -> SessionPage:
        """Give each turn the calls from it up to the next, so that every call is on one page."""
        work = SessionWork(self._catalog, self._ids, session)
        in_detail = request.tools == "calls"

        def calls(start: int, end: int) -> tuple[Call, ...]:
            return tuple(
                as_call(step, edits=in_detail, bodies=in_detail and request.whole)
                for step in work.steps(start, end)
            )

        lead = () if lead_start is None else calls(lead_start, work.next_turn(lead_start - 1))
        spans = pairwise([*places, work.next_turn(places[-1])] if places else [])
        turns = (
            replace(turn, calls=calls(*span)) for turn, span in zip(page.turns, spans, strict=True)
        )
        return replace(page, turns=tuple(turns), lead=lead, tools=request.tools or "summary")

    def thread(self, request: MessageRequest, redactor: Redactor) -> MessageView:
        # The rows that the id names in this scope are the key, so no other scope gets the body.
        session = self._ids.session(request.session_id) if request.session_id else None
        named = self._ids.messages_named(request.id, session)
        target, parts = self._memo.get(
            (self._catalog.version, named), lambda: self._opened(request, redactor)
        )
        # Around tool work, the neighbours that matter are the other calls and their results.
        at_work = any(part.kind in _TOOL_PARTS for part in parts)
        side = partial(self._neighbours, target, at_work=at_work, previews=at_work or request.whole)
        return replace(
            paging.view(request, session_row(self._db, target.session), target.heading, parts),
            before=side(request.context_before, backwards=True)[::-1],
            after=side(request.context_after, backwards=False),
        )

    def transcript(self, session_id: str) -> Transcript:
        session = self._ids.whole_session(session_id)
        whole_id, chat, *owner = self._db.execute(
            "SELECT session_id, chat, source_agent, project, agent_id, parent_key, repo"
            " FROM session WHERE id = ?",
            (session,),
        ).get
        messages = tuple(
            WholeMessage(message.message_id, message.role, message.timestamp, self._parts(message))
            for message in self._from(session, 0, False, "NOT rewound", -1)
        )
        return Transcript(whole_id, replace(Owner(*owner), chat=bool(chat)), messages)

    def _opened(self, request: MessageRequest, redactor: Redactor) -> tuple[MessageRow, list[Part]]:
        target = self._ids.message(request.id, request.session_id)
        # Redacted once more, before any cut: the catalog may be older than the user's patterns.
        return target, [_redacted(part, redactor) for part in self._parts(target)]

    def _positions(self, session: int, condition: str) -> list[int]:
        sql = (
            "SELECT position FROM message"
            f" WHERE session = {session} AND {condition} AND {self._ids.in_scope(session)}"
            " ORDER BY position"
        )
        return self._memo.get(
            (self._catalog.version, sql), lambda: [place for (place,) in self._db.execute(sql)]
        )

    def _parts(self, message: MessageRow) -> tuple[Part, ...]:
        return self._catalog.parts(message.text_id, message.slot)

    def _from(
        self, session: int, start: int, backwards: bool, condition: str, limit: int
    ) -> list[MessageRow]:
        """Messages from position `start` on or, backwards, those before it."""
        side, order = ("<", "DESC") if backwards else (">=", "ASC")
        rows = self._db.execute(
            f"{MESSAGES} WHERE session = ? AND position {side} ? AND {condition}"
            f" AND {self._ids.in_scope(session)} ORDER BY position {order} LIMIT ?",
            (session, start, limit),
        )
        return list(map(MessageRow._make, rows))

    def _start(self, request: SessionRequest, session: int, first: MessageRow | None) -> int:
        if anchor := request.after_message_id or request.before_message_id:
            found = self._ids.messages_named(anchor, session)
            if not found:
                raise not_an_anchor(anchor)
            return found[0].position + bool(request.after_message_id)
        if request.at:
            position = self._db.execute(
                "SELECT min(position) FROM message"
                f" WHERE session = ? AND timestamp >= ? AND {self._ids.in_scope(session)}",
                (session, request.moment),
            ).get
            return END if position is None else int(position)
        if first:
            return first.position
        return END if request.side == "end" else 0

    def _neighbours(
        self, target: MessageRow, wanted: int, *, backwards: bool, at_work: bool, previews: bool
    ) -> tuple[Turn, ...]:
        start = target.position + (not backwards)
        condition = "(turn IS NOT NULL OR role != 'system')" if at_work else "turn IS NOT NULL"
        # Some rows hold only reasoning or wrapping, and are passed over.
        turns = (
            paging.as_turn(
                row.heading,
                with_subjects(self._parts(row)),
                paging.NEIGHBOUR_CHARS,
                previews=previews,
            )
            for row in self._from(target.session, start, backwards, condition, 4 * wanted)
        )
        return tuple(islice((turn for turn in turns if turn.text or turn.summaries), wanted))

    def _subagents(self, parent: Session) -> Iterator[Session]:
        children = self._db.execute(
            "SELECT id FROM session WHERE parent_session_id = ? AND source_agent LIKE '%/%'"
            " ORDER BY created_at, id",
            (parent.session_id,),
        )
        for (child,) in children:
            if self._ids.sees(child):
                yield session_row(self._db, child)


def _redacted(part: Part, redactor: Redactor) -> Part:
    redact = redactor.redact_json if part.kind == "tool_call" else redactor.redact
    return replace(part, text=redact(part.text))
