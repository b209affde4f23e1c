"""Read a stretch of a session's messages, with each result joined to its call."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pondpool.contract.ids import not_an_anchor
from pondpool.contract.rows import Call, Part, Role, Session
from pondpool.contract.views import Entry, Passage, PassageRequest
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.rows import labels, session_row
from pondpool.engine.read.work import END, SessionWork
from pondpool.work.calls import as_call
from pondpool.work.steps import Step

_LEAD = 12  # messages above the one that was asked for
_SPEECH_CHARS = 20_000
_BODY_CHARS = 4000
_FOCUS_CHARS = 200_000
_UNCUT = 2**62
_SHOWN_BY_CALL = {"command", "cmd", "description"}


class _Message(NamedTuple):
    """The columns of a message that an entry needs."""

    position: int
    message_id: str
    role: Role
    timestamp: int
    sender: str | None
    model: str | None
    rewound: int
    approved: int | None
    copy_of: int | None
    text_id: int
    slot: int


class PassageReader:
    """Lives for one call."""

    def __init__(self, catalog: Catalog, ids: Ids, request: PassageRequest) -> None:
        self._catalog = catalog
        self._db = catalog.db
        self._ids = ids
        self._request = request
        self._side = request.side
        if given := request.message_id:
            # The message tells apart two sessions that share an id.
            found = ids.messages_in(request.id, given) or ids.messages_named(
                given, ids.session(request.id)
            )
            if not found:
                raise not_an_anchor(given)
            self._session, anchor = found[0].session, next(iter(found), None)
        else:
            self._session, anchor = ids.session_or_message(request.id)
            self._side = "around" if anchor else request.side
        self._place = anchor.position if anchor else 0
        self._focus = anchor.message_id if anchor and self._side == "around" else None

    def answer(self) -> Passage:
        session, messages = session_row(self._db, self._session), self._window()
        if not messages:
            return Passage(session, ())
        start, end = messages[0].position, messages[-1].position + 1
        has_earlier = bool(self._before(start, 1))
        steps = SessionWork(self._catalog, self._ids, self._session).steps(start, end)
        passage = Passage(
            session=session,
            entries=tuple(self._entries(messages, steps, has_earlier)),
            first=messages[0].message_id,
            last=messages[-1].message_id,
            has_earlier=has_earlier,
            has_later=bool(self._from(end, 1)),
            focus=self._focus,
        )
        return passage if self._side in ("after", "before") else self._with_kin(passage)

    def _window(self) -> list[_Message]:
        limit = self._request.limit
        match self._side:
            case "end":
                return self._before(END, limit)
            case "before":
                return self._before(self._place, limit)
            case "after":
                return self._from(self._place + 1, limit)
            case "around":
                return self._before(self._place, _LEAD) + self._from(self._place, limit - _LEAD)
        return self._from(self._place, limit)

    def _from(self, position: int, limit: int) -> list[_Message]:
        return self._select("position >= ? ORDER BY position", position, limit)

    def _before(self, position: int, limit: int) -> list[_Message]:
        return self._select("position < ? ORDER BY position DESC", position, limit)[::-1]

    def _select(self, rest: str, position: int, limit: int) -> list[_Message]:
        sql = f"SELECT {', '.join(_Message._fields)} FROM message WHERE session = ? AND {rest}"
        rows = self._db.execute(f"{sql} LIMIT ?", (self._session, position, limit))
        return list(map(_Message._make, rows))

    def _entries(
        self, messages: Sequence[_Message], steps: Sequence[Step], has_earlier: bool
    ) -> Iterator[Entry]:
        answered = {(step.result_id, step.call_id) for step in steps}
        waiting = iter(steps)
        # The first results of a passage belong to calls in the one above, which shows them.
        may_be_shown_above = has_earlier
        for message in messages:
            is_focus = message.message_id == self._focus
            parts, calls = list[Part](), list[Call]()
            for part in self._catalog.parts(message.text_id, message.slot):
                if part.kind == "tool_call":
                    step = next(waiting)
                    calls.append(self._call(step))
                    parts.append(replace(part, text=_other_arguments(step)))
                elif part.kind != "tool_result":
                    parts += [part] * bool(part.text.strip())
                    may_be_shown_above &= not (part.kind == "text" and message.role == "user")
                elif (message.message_id, part.call_id) not in answered:
                    parts += [part] * (is_focus or not may_be_shown_above)
            if parts:
                yield self._entry(message, parts, calls, is_focus)

    def _entry(
        self, message: _Message, parts: Sequence[Part], calls: Sequence[Call], is_focus: bool
    ) -> Entry:
        def cut(part: Part) -> Part:
            usual = _SPEECH_CHARS if part.kind in ("text", "summary", "reasoning") else _BODY_CHARS
            return replace(part, text=part.text[: self._room(is_focus, usual)])

        shown = tuple(map(cut, parts))
        copied = ("copied from an earlier session",) * (message.copy_of is not None)
        return Entry(
            message_id=message.message_id,
            role=message.role,
            timestamp=message.timestamp,
            parts=shown,
            calls=tuple(calls),
            sender=message.sender,
            model=message.model,
            labels=labels(message.rewound, message.approved) + copied,
            is_cut=shown != tuple(parts) or any(call.chars_after for call in calls),
        )

    def _call(self, step: Step) -> Call:
        is_focus = self._focus is not None and self._focus in (step.message_id, step.result_id)
        call = bounded(as_call(step, edits=True, bodies=True), self._room(is_focus, _SPEECH_CHARS))
        return replace(call, output=step.output[: self._room(is_focus, _BODY_CHARS)])

    def _room(self, is_focus: bool, usual: int) -> int:
        return _UNCUT if self._request.uncut else _FOCUS_CHARS if is_focus else usual

    def _with_kin(self, passage: Passage) -> Passage:
        parents = self._kin(
            "session_id = (SELECT parent_session_id FROM session WHERE id = ?)", self._session
        )
        children = self._kin("parent_session_id = ?", passage.session.session_id)
        return replace(
            passage,
            qualified_id=self._qualified_id(passage.session),
            parent=next(iter(parents), None),
            subagents=tuple(each for each in children if "/" in each.source_agent),
            forks=tuple(each for each in children if "/" not in each.source_agent),
        )

    def _qualified_id(self, session: Session) -> str | None:
        if len(self._kin("session_id = ?", session.session_id)) == 1:
            return None
        sql = "SELECT session_id || '@' || coalesce(agent_id, harness) FROM session WHERE id = ?"
        return str(self._db.execute(sql, (self._session,)).get)

    def _kin(self, condition: str, value: int | str) -> list[Session]:
        sql = f"SELECT id FROM session WHERE {condition} ORDER BY created_at, id"
        rows = self._db.execute(sql, (value,))
        return [session_row(self._db, row) for (row,) in rows if self._ids.sees(row)]


def bounded(call: Call, chars: int = _SPEECH_CHARS) -> Call:
    """Cut a call's command and each of its diffs. A diff that is cut ends by saying so."""
    edits = (
        replace(edit, diff=f"{edit.diff[:chars]}\n [+{len(edit.diff) - chars} more chars]")
        if len(edit.diff) > chars
        else edit
        for edit in call.edits
    )
    left_out = call.chars_after + max(len(call.subject) - chars, 0)
    return replace(call, subject=call.subject[:chars], chars_after=left_out, edits=tuple(edits))


def _other_arguments(step: Step) -> str:
    """A line for each argument, unless the call's subject or its diff has said it all."""
    arguments = step.arguments
    if step.command is None and step.changes:
        return ""
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else _as_json(value)}"
        for name, value in arguments.items()
        if not (step.command is not None and name in _SHOWN_BY_CALL)
    )


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
