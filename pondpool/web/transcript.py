"""Get a session's passages from any backend, and arrange them for reading."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from pondpool.contract.notes import with_notes
from pondpool.contract.operations import Tool
from pondpool.contract.requests import SessionRequest
from pondpool.contract.rows import Call, Part, SessionPage, Turn
from pondpool.contract.views import Entry, Passage, PassageRequest

Ask = Callable[[Tool[Any]], Awaitable[Any]]

_SPEECH_ALONE = (
    "The backend is pond, so this shows what was said and which tools were called, "
    "without reasoning, outcomes or edits."
)
_SPOKEN = ("text", "file")


class Piece(NamedTuple):
    """One part of a message, as a page shows it."""

    entry: Entry
    part: Part
    call: Call | None
    anchor: str
    is_focus: bool


class Block(NamedTuple):
    """What one message said, or else the run of work between two that spoke."""

    pieces: list[Piece]

    @property
    def entry(self) -> Entry:
        return self.pieces[0].entry

    @property
    def is_speech(self) -> bool:
        return self.pieces[0].part.kind in _SPOKEN

    @property
    def calls(self) -> list[Call]:
        return [piece.call for piece in self.pieces if piece.call]

    @property
    def has_focus(self) -> bool:
        return any(piece.is_focus for piece in self.pieces)


async def read(ask: Ask, request: PassageRequest, *, is_builtin: bool) -> Passage:
    if is_builtin:
        passage: Passage = await ask(request)
        return passage
    return with_notes(_as_passage(await ask(_as_page_request(request)), request), _SPEECH_ALONE)


def blocks(passage: Passage) -> list[Block]:
    def key(piece: Piece) -> object:
        if piece.part.kind in _SPOKEN:
            return piece.entry.message_id
        return piece.part.kind == "summary", "rewound" in piece.entry.labels

    return [Block(list(run)) for _, run in groupby(_pieces(passage.entries, passage.focus), key)]


def _pieces(entries: Iterable[Entry], focus: str | None) -> Iterator[Piece]:
    for entry in entries:
        calls = iter(entry.calls)
        for number, part in enumerate(entry.parts):
            call = next(calls, None) if part.kind == "tool_call" else None
            is_focus = focus is not None and focus in (entry.message_id, call and call.result_id)
            anchor = f"m-{entry.message_id}" + f"-{number}" * bool(number)
            yield Piece(entry, part, call, anchor, is_focus)


def _as_page_request(request: PassageRequest) -> SessionRequest:
    side, anchor = request.side, request.message_id
    return SessionRequest(
        id=anchor if anchor and side in ("around", "from") else request.id,
        limit=request.limit // 2,  # it counts speech alone
        side="end" if side == "end" else "start",
        after_message_id=anchor if side == "after" else None,
        before_message_id=anchor if side == "before" else None,
        tools="none",
        whole=True,
    )


def _as_passage(page: SessionPage, request: PassageRequest) -> Passage:
    return Passage(
        session=page.session,
        entries=tuple(map(_as_entry, page.turns)),
        first=page.turns[0].message_id if page.turns else None,
        last=page.turns[-1].message_id if page.turns else None,
        has_earlier=bool(page.earlier),
        has_later=bool(page.later),
        focus=None if request.side == "from" else page.anchor,
        subagents=page.subagents,
        notes=page.notes,
    )


def _as_entry(turn: Turn) -> Entry:
    return Entry(
        message_id=turn.message_id,
        role=turn.role,
        timestamp=turn.timestamp,
        parts=(Part("text", turn.text), *turn.summaries),
        sender=turn.sender,
        labels=turn.labels,
        is_cut=bool(turn.chars_after),
    )
