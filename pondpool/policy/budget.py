"""Fit an answer into 32 KB, or into less for a host that would cut it.

Rows are dropped or shortened and then laid out again, rather than the text being cut. So no
character is split, and the lines that say how to get the rest are always there and always right.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, assert_never

from msgspec.structs import replace

from pondpool.contract import paging
from pondpool.contract.layouts import brief, search, table, transcript
from pondpool.contract.notes import note_lines
from pondpool.contract.operations import Tool
from pondpool.contract.requests import SearchRequest, SessionRequest, SqlRequest
from pondpool.contract.rows import (
    Answer,
    Brief,
    MessageView,
    Relayed,
    Report,
    SearchAnswer,
    SessionList,
    SessionPage,
    Table,
    Turn,
)
from pondpool.contract.scope import ANSWER_BYTES

_WORD_CHARS = 200
_CUT_NOTE = "\n... 1 or more lines omitted (response budget); ask for less"


class Bounded(NamedTuple):
    """A text that fits, and whether anything was left out to make it fit."""

    text: str
    truncated: bool


class Budget:
    """Lays answers out for an agent, in at most so many bytes."""

    def __init__(self, most: int) -> None:
        self._most = most

    def bound(self, request: Tool[Any], answer: Answer, scope: str) -> Bounded:
        match answer:
            case SearchAnswer():
                assert isinstance(request, SearchRequest)
                fitted = self._hits(request, answer, scope)
            case SessionList():
                fitted = self._sessions(answer, scope)
            case SessionPage():
                fitted = self._page(
                    answer, scope, isinstance(request, SessionRequest) and request.outline
                )
            case Report():
                fitted = self._report(answer, scope)
            case Brief():
                fitted = Bounded(brief.whole(answer), False)
            case MessageView():
                fitted = self._thread(answer)
            case Table():
                is_ndjson = isinstance(request, SqlRequest) and request.format == "ndjson"
                fitted = self._table(answer, scope, is_ndjson)
            case Relayed():
                return bound_text("\n".join([*note_lines(answer.notes), answer.text]), self._most)
            case _:
                assert_never(answer)
        # Only a bare frame that is too large, such as a table of 2,000 columns, is cut here.
        return fitted if self._fits(fitted.text) else bound_text(fitted.text, self._most)

    def _fits(self, text: str) -> bool:
        return len(text) <= self._most and len(text.encode()) <= self._most

    def _largest(self, lay_out: Callable[[int], str], most: int, least: int = 0) -> Bounded:
        """The layout of the greatest size that fits; if none does, that of the least."""
        if self._fits(whole := lay_out(most)):
            return Bounded(whole, False)
        fitting = bisect_left(
            range(least, most), True, key=lambda size: not self._fits(lay_out(size))
        )
        return Bounded(lay_out(least + max(fitting - 1, 0)), True)

    def _hits(self, request: SearchRequest, answer: SearchAnswer, scope: str) -> Bounded:
        # Every session keeps its best hit before any keeps a second.
        ranks = sorted(
            (depth, place)
            for place, group in enumerate(answer.groups)
            for depth in range(len(group.hits))
        )

        def lay_out(size: int) -> str:
            kept = {place: depth + 1 for depth, place in ranks[:size]}
            groups = tuple(
                replace(answer.groups[place], hits=answer.groups[place].hits[:depth])
                for place, depth in kept.items()
            )
            return search.hits(request, replace(answer, groups=groups), scope, len(ranks) - size)

        return self._largest(lay_out, len(ranks), least=1)

    def _sessions(self, answer: SessionList, scope: str) -> Bounded:
        def lay_out(size: int) -> str:
            kept = replace(answer, sessions=answer.sessions[:size])
            return search.sessions(kept, scope, len(answer.sessions) - size)

        return self._largest(lay_out, len(answer.sessions), least=1)

    def _report(self, answer: Report, scope: str) -> Bounded:
        # Every brief gets shorter before any is left out.
        fitted = self._largest(partial(brief.report, answer, scope), brief.DETAILS, least=1)
        if self._fits(fitted.text):
            return fitted

        def lay_out(size: int) -> str:
            kept = replace(answer, briefs=answer.briefs[:size])
            return brief.report(kept, scope, 1, len(answer.briefs) - size)

        return self._largest(lay_out, len(answer.briefs), least=1)

    def _page(self, answer: SessionPage, scope: str, outline: bool) -> Bounded:
        lay_out = partial(transcript.page, scope=scope, outline=outline)

        def with_turns(size: int) -> SessionPage:
            dropped = len(answer.turns) - size
            if answer.backwards:
                turns, lead = answer.turns[dropped:], () if dropped else answer.lead
                return replace(answer, turns=turns, lead=lead, earlier=answer.earlier + dropped)
            return replace(answer, turns=answer.turns[:size], later=answer.later + dropped)

        fitted = self._largest(lambda size: lay_out(with_turns(size)), len(answer.turns), least=1)
        if self._fits(fitted.text) or not (answer.turns or answer.lead):
            return fitted
        alone = with_turns(min(len(answer.turns), 1))
        if alone.lead:  # its turn then starts the next page
            alone = replace(alone, turns=(), later=alone.later + len(alone.turns))
        return self._part_of_turn(alone, lay_out)._replace(truncated=True)

    def _part_of_turn(self, alone: SessionPage, lay_out: Callable[..., str]) -> Bounded:
        """Keep as much speech as fits, and then as many calls."""
        calls = alone.lead or alone.turns[0].calls
        least = min(len(calls), 1) if alone.tools == "calls" else len(calls)

        def cut_to(chars: int, count: int) -> str:
            turns = tuple(replace(_cut(turn, chars), calls=calls[:count]) for turn in alone.turns)
            page = replace(alone, turns=turns, lead=alone.lead[:count])
            return lay_out(page, next_call=calls[count] if count < len(calls) else None)

        chars = sum(len(turn.text) for turn in alone.turns)
        if self._fits(cut_to(chars, least)):
            return self._largest(partial(cut_to, chars), len(calls), least)
        return self._largest(partial(cut_to, count=least), chars)

    def _thread(self, answer: MessageView) -> Bounded:
        neighbours = len(answer.before) + len(answer.after)
        text = "\n".join(part.text for part in answer.parts)

        def with_context(each_side: int) -> str:
            before = answer.before[max(len(answer.before) - each_side, 0) :]
            after = answer.after[:each_side]
            omitted = neighbours - len(before) - len(after)
            return transcript.thread(replace(answer, before=before, after=after), omitted)

        def alone(chars: int) -> str:
            parts = tuple(paging.window(answer.parts, 0, _between_words(text, chars)))
            left_out = answer.target.chars_after + len(text) - paging.length(parts)
            target = replace(answer.target, chars_after=left_out)
            view = replace(answer, target=target, parts=parts, before=(), after=())
            return transcript.thread(view, neighbours)

        fitted = self._largest(with_context, max(len(answer.before), len(answer.after)))
        if self._fits(fitted.text):
            return fitted
        return self._largest(alone, len(text), least=1)._replace(truncated=True)

    def _table(self, answer: Table, scope: str, is_ndjson: bool) -> Bounded:
        def lay_out(rows: int, cell_chars: int) -> str:
            kept = replace(answer, rows=answer.rows[:rows])
            if is_ndjson and answer.total:
                return table.as_ndjson(kept, cell_chars)
            return table.as_text(kept, scope, cell_chars)

        cell_chars = self._most if is_ndjson else table.CELL_CHARS
        fitted = self._largest(lambda rows: lay_out(rows, cell_chars), len(answer.rows), least=1)
        if self._fits(fitted.text):
            return fitted
        return self._largest(partial(lay_out, 1), cell_chars)._replace(truncated=True)


def bound_text(text: str, most: int = ANSWER_BYTES) -> Bounded:
    """For text with no structure, such as an error."""
    if len(text.encode()) <= most:
        return Bounded(text, False)
    kept = text.encode()[: most - len(_CUT_NOTE)].decode(errors="ignore")
    return Bounded(kept + _CUT_NOTE, True)


def _cut(turn: Turn, chars: int) -> Turn:
    text = turn.text[: _between_words(turn.text, chars)]
    return replace(turn, text=text, chars_after=turn.chars_after + len(turn.text) - len(text))


def _between_words(text: str, chars: int) -> int:
    """Where to cut the text to at most `chars`: between words, where there are any."""
    if not _WORD_CHARS < chars < len(text):
        return chars
    return max(text.rfind(space, chars - _WORD_CHARS, chars) for space in "\n ") + 1 or chars
