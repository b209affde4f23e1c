"""Choose which ranked matches to show, and how much of each. An agent pays for every byte.

A session's heading and that of its first hit cost as much as a paragraph. So an answer names few
sessions that are far behind the best, and spends the room on text that may hold the answer.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from pondpool.engine.search.ranking import MessageMatch

_USUAL_HITS = 10
_ROOM_PER_HIT = 570  # characters, headings included
_LEAST_GROUPS = 3
_CLOSE = 0.6  # of the best score: such a session is shown whatever it costs
_WEAK = 0.4  # and one below this only in an answer that has few hits
_SPEECH_CHARS = (800, 700, 600)  # by rank
_WORK_CHARS = 320
_LISTED_CHARS = 240
_LEAST_CHARS = 120
_WORTH_READING = 200
_WORK_SHOWN = 0.6  # a listing that matches marks the right session, but seldom holds the answer
_GROUP_FRAME = 50
_HIT_FRAME = 60
_CUT_FRAME = 40


class Shown(Struct, frozen=True):
    """A match that goes into the answer, and the length of its snippet."""

    match: MessageMatch
    chars: int


class Headings(Struct, frozen=True):
    """The characters that name each stretch and each message in an answer's headings."""

    stretches: Mapping[int, int]
    messages: Mapping[int, int]


def most_hits(limit: int) -> int:
    return max(_USUAL_HITS, limit)


def by_worth(ranked: Sequence[MessageMatch], limit: int, headings: Headings | None) -> list[Shown]:
    """Name the likely stretches, then show the best hits at length, then name more stretches.

    Without `headings` the answer is a person's, for whom a further stretch costs next to nothing.
    """
    leaders = _leaders(ranked, limit)
    answer = _Answer(limit, headings)
    for place, match in enumerate(leaders.values()):
        is_close = match.score >= _CLOSE * ranked[0].score
        if is_close or place < _LEAST_GROUPS or limit > _USUAL_HITS or headings is None:
            answer.name(match)
    readable = sorted((match for match in ranked if match.stretch in leaders), key=_reading_order)
    for place, match in enumerate(readable[: most_hits(limit)]):
        if answer.offer(leaders[match.stretch], _LEAST_CHARS):
            answer.offer(match, _SPEECH_CHARS[min(place, len(_SPEECH_CHARS) - 1)])
    for match in leaders.values():
        if match.score >= _WEAK * ranked[0].score or len(answer) < most_hits(limit):
            answer.offer(match, _LEAST_CHARS)
    return answer.in_order(ranked)


def by_place(ranked: Sequence[MessageMatch], limit: int, headings: Headings | None) -> list[Shown]:
    """Name every stretch, and add hits only in the room that is left. One word asks for this."""
    leaders = _leaders(ranked, limit)
    answer = _Answer(limit, headings)
    for match in leaders.values():
        answer.name(match)
    listed = [match for match in ranked if match.stretch in leaders]
    for place, match in enumerate(listed[: most_hits(limit)]):
        if len(answer) < most_hits(limit) or match is leaders[match.stretch]:
            answer.offer(match, _LISTED_CHARS if place else _SPEECH_CHARS[0])
    return answer.in_order(ranked)


def in_turn(ordered: Sequence[MessageMatch], limit: int) -> list[Shown]:
    """Take the first hits as they come, and then the first of each further stretch."""
    leaders = _leaders(ordered, limit)
    listed = [match for match in ordered if match.stretch in leaders]
    return [
        Shown(match, _LISTED_CHARS if place < _USUAL_HITS else _LEAST_CHARS)
        for place, match in enumerate(listed)
        if place < most_hits(limit) or match is leaders[match.stretch]
    ]


class _Answer:
    """The hits that are chosen so far, and the room that they leave."""

    def __init__(self, limit: int, headings: Headings | None) -> None:
        self._headings = headings
        self._room = _ROOM_PER_HIT * most_hits(limit)
        self._chars: dict[int, int] = {}
        self._stretches: set[int] = set()

    def __len__(self) -> int:
        return len(self._chars)

    def name(self, match: MessageMatch) -> None:
        """Add a hit with the shortest snippet, whether or not there is room."""
        self._put(match, _LEAST_CHARS)

    def offer(self, match: MessageMatch, chars: int) -> bool:
        """Add or lengthen a hit, as far as there is room. Say whether it is in the answer."""
        if not match.is_spoken:
            chars = min(chars, _WORK_CHARS)
        over = max(0, self._cost(match, chars) - self._room)
        if over:
            chars = min(chars, match.said_chars if match.is_spoken else chars) - over - _CUT_FRAME
        if chars > self._chars.get(match.id, 0) and (chars >= _WORTH_READING or not over):
            self._put(match, chars)
        return match.id in self._chars

    def in_order(self, ranked: Sequence[MessageMatch]) -> list[Shown]:
        return [Shown(match, self._chars[match.id]) for match in ranked if match.id in self._chars]

    def _put(self, match: MessageMatch, chars: int) -> None:
        self._room -= self._cost(match, chars)
        self._chars[match.id] = chars
        self._stretches.add(match.stretch)

    def _cost(self, match: MessageMatch, chars: int) -> int:
        """Tell what it would add to show that much of a match."""
        if match.id in self._chars:
            return _text_cost(match, chars) - _text_cost(match, self._chars[match.id])
        if self._headings is None:
            return _text_cost(match, chars)
        whose = self._headings.stretches[match.stretch]
        group = 0 if match.stretch in self._stretches else _GROUP_FRAME + whose
        hit = _HIT_FRAME + whose + self._headings.messages[match.id]
        return group + hit + _text_cost(match, chars)


def _text_cost(match: MessageMatch, chars: int) -> int:
    if match.is_spoken:
        return min(match.said_chars, chars + _CUT_FRAME)
    return chars + 2 * _CUT_FRAME  # it has a label as well


def _leaders(ranked: Sequence[MessageMatch], limit: int) -> dict[int, MessageMatch]:
    leaders: dict[int, MessageMatch] = {}
    for match in ranked:
        if len(leaders) < limit:
            leaders.setdefault(match.stretch, match)
    return leaders


def _reading_order(match: MessageMatch) -> float:
    return -match.score * (1 if match.is_spoken else _WORK_SHOWN)
