"""Sessions and messages out of pond, within one scope.

All of it comes through SQL. In the text of pond's own get tools, a message cannot be told from a
marker, and where several sessions hold a message id, they pick any one.
"""

from collections.abc import Sequence
from datetime import datetime

import attrs
from msgspec import Struct
from msgspec.structs import replace

from pondpool.backends.pond import codec
from pondpool.backends.pond.connection import Connection
from pondpool.backends.pond.directory import Directory, Entry
from pondpool.backends.pond.parts import read_parts
from pondpool.contract import paging
from pondpool.contract.errors import not_found
from pondpool.contract.ids import (
    ambiguous_message,
    ambiguous_session,
    is_short_for,
    not_a_message,
    not_an_anchor,
)
from pondpool.contract.layouts.escape import field
from pondpool.contract.requests import MessageRequest, SessionRequest
from pondpool.contract.rows import (
    MessageView,
    Part,
    Role,
    Session,
    SessionPage,
    Transcript,
    Turn,
    WholeMessage,
)
from pondpool.contract.scope import Scope
from pondpool.policy.redaction import Redactor

_MOST_NEIGHBOURS = 200  # each side: more cannot fit in an answer


class _Message(Struct):
    """A message without its text."""

    message_id: str
    role: Role
    timestamp: datetime
    chars: int | None  # of speech

    @property
    def heading(self) -> Turn:
        return Turn(self.message_id, self.role, codec.milliseconds(self.timestamp), "")


class _Holder(Struct):
    """A session that has a message with some id."""

    session_id: str


class _Content(Struct):
    """The text of a system message."""

    content: str | None


@attrs.frozen
class Reader:
    """Reads for one call. What is out of scope does not exist for it."""

    pond: Connection
    directory: Directory
    redactor: Redactor
    scope: Scope

    async def page(self, request: SessionRequest) -> SessionPage:
        entry, first = await self._session_or_message(request.id)
        messages = await self._messages(entry)
        start = _start(request, messages, first)

        def shown(some: Sequence[_Message]) -> list[_Message]:
            return [m for m in some if m.chars and (m.role == "user" or not request.outline)]

        above, below = shown(messages[:start]), shown(messages[start:])
        ahead = above[::-1] if paging.runs_backwards(request, first) else below
        chosen = _fitting(request, ahead[: request.limit])
        parts = await self._parts(entry, chosen, whole=False)
        chars = paging.turn_chars(request)
        return paging.page(
            request,
            _session_row(entry, messages),
            [paging.as_turn(m.heading, parts[m.message_id], chars) for m in chosen],
            first=first,
            above=len(above),
            total=len(above) + len(below),
            subagents=() if request.is_anchored else await self._subagents(entry),
        )

    async def thread(self, request: MessageRequest) -> MessageView:
        if request.session_id:
            entry: Entry | None = await self._session(request.session_id)
        else:
            entry = await self._holder(request.id)
        messages = await self._messages(entry) if entry else []
        place = _place(messages, request.id)
        if entry is None or place is None:
            if await self._exactly(request.id):
                raise not_a_message(request.id)
            raise not_found("message", field(request.id), self.scope.label)

        target = messages[place]
        before = _nearest(messages[:place][::-1], request.context_before)
        after = _nearest(messages[place + 1 :], request.context_after)
        parts = await self._parts(entry, [*before, target, *after], whole=True)
        own = parts[request.id] or await self._content(entry, target)

        def turns(neighbours: Sequence[_Message]) -> tuple[Turn, ...]:
            chars = paging.NEIGHBOUR_CHARS
            made = (paging.as_turn(m.heading, parts[m.message_id], chars) for m in neighbours)
            return tuple(turn for turn in made if turn.text or turn.summaries)

        view = paging.view(request, _session_row(entry, messages), target.heading, own)
        return replace(view, before=turns(before[::-1]), after=turns(after))

    async def transcript(self, session_id: str) -> Transcript:
        entry = await self._session(session_id)
        messages = await self._messages(entry)
        parts = await self._parts(entry, messages, whole=True)
        whole = (
            WholeMessage(m.message_id, m.role, m.heading.timestamp, tuple(parts[m.message_id]))
            for m in messages
        )
        return Transcript(entry.session_id, entry.owner, tuple(m for m in whole if m.parts))

    async def _exactly(self, session_id: str) -> Entry | None:
        await self.directory.learn(self.pond, [session_id])
        entry = self.directory.entries.get(session_id)
        return entry if entry and entry.is_in(self.scope) else None

    async def _session(self, given: str) -> Entry:
        if entry := await self._exactly(given):
            return entry
        await self.directory.refresh(self.pond)
        within = self.directory.within(self.scope)
        longer = [name for name in within if is_short_for(given, name)]
        if len(longer) > 1:
            raise ambiguous_session(given, longer)
        if not longer:
            raise not_found("session", field(given), self.scope.label)
        return within[longer[0]]

    async def _session_or_message(self, given: str) -> tuple[Entry, str | None]:
        if entry := await self._exactly(given):
            return entry, None
        if entry := await self._holder(given):
            return entry, given
        return await self._session(given), None

    async def _holder(self, message_id: str) -> Entry | None:
        """Forks copy a message with its id, so only matches that differ are ambiguous."""
        query = f"SELECT session_id FROM messages WHERE message_id = {codec.literal(message_id)}"
        names = [row.session_id for row in await self.pond.select(_Holder, query)]
        holders = [entry for name in sorted(names) if (entry := await self._exactly(name))]
        holders.sort(key=lambda entry: entry.created_at)
        if len(holders) > 1:
            first, *others = [
                await read_parts(self.pond, self.redactor, e.session_id, [message_id], whole=True)
                for e in holders
            ]
            if any(other != first for other in others):
                raise ambiguous_message(message_id, [e.session_id for e in holders])
        return holders[0] if holders else None

    async def _subagents(self, parent: Entry) -> list[Session]:
        await self.directory.refresh(self.pond)
        children = (
            entry
            for entry in self.directory.within(self.scope).values()
            if entry.parent_session_id == parent.session_id and "/" in entry.source_agent
        )
        return [entry.as_row() for entry in sorted(children, key=lambda entry: entry.created_at)]

    async def _messages(self, entry: Entry) -> list[_Message]:
        messages = await self.pond.select(
            _Message,
            "SELECT message_id, role, timestamp, length(search_text) AS chars FROM messages"
            f" WHERE session_id = {codec.literal(entry.session_id)}",
        )
        return sorted(messages, key=lambda message: (message.timestamp, message.message_id))

    async def _parts(
        self, entry: Entry, messages: Sequence[_Message], *, whole: bool
    ) -> dict[str, list[Part]]:
        names = [message.message_id for message in messages]
        return await read_parts(self.pond, self.redactor, entry.session_id, names, whole=whole)

    async def _content(self, entry: Entry, message: _Message) -> list[Part]:
        """A system row has no parts."""
        rows = await self.pond.select(
            _Content,
            f"SELECT content FROM messages WHERE session_id = {codec.literal(entry.session_id)}"
            f" AND message_id = {codec.literal(message.message_id)}",
        )
        return [Part("injected", self.redactor.redact(row.content)) for row in rows if row.content]


def _place(messages: Sequence[_Message], message_id: str) -> int | None:
    return next((n for n, message in enumerate(messages) if message.message_id == message_id), None)


def _start(request: SessionRequest, messages: Sequence[_Message], first: str | None) -> int:
    """Where the page starts or, if it is read backwards, ends."""
    anchor = request.after_message_id or request.before_message_id
    if anchor is None and (moment := request.moment) is not None:
        return sum(message.heading.timestamp < moment for message in messages)
    if (anchor := anchor or first) is None:
        return len(messages) if request.side == "end" else 0
    if (place := _place(messages, anchor)) is None:
        raise not_an_anchor(anchor)
    return place + bool(request.after_message_id)


def _fitting(request: SessionRequest, messages: Sequence[_Message]) -> Sequence[_Message]:
    """As many as could fit in one answer, and one more."""
    room, chars_each = paging.room(request), paging.turn_chars(request)
    for count, message in enumerate(messages, 1):
        if (room := room - min(message.chars or 0, chars_each)) < 0:
            return messages[:count]
    return messages


def _nearest(messages: Sequence[_Message], count: int) -> list[_Message]:
    return [m for m in messages if m.role != "system"][: min(count, _MOST_NEIGHBOURS)]


def _session_row(entry: Entry, messages: Sequence[_Message]) -> Session:
    return entry.as_row(sum(bool(message.chars) for message in messages))
