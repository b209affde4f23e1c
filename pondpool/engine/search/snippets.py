"""Find a query's words in a text, and cut out the passage that holds the most of them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from pondpool.engine.index import analysis
from pondpool.engine.index.passages import WHOLE_CHARS
from pondpool.engine.search.query import Keyword

_MOST_PLACES = 48  # for each word
_MOST_TRIES = 400
_OPENING_SHARE = 0.5  # of the best passage's weight
_SLACK = 24  # characters that a cut may move, to fall between words
_ROUNDING = 1e-9
_ASCII = bytes(range(128))
_WORD_END = re.compile(r"[^\W_]{0,64}")
_CHUNK = re.compile(r"[^\s!-/:-@]{1,64}")
_HUMP = re.compile("(?<=[a-z0-9])[A-Z]|(?<=[A-Z])[A-Z][a-z]")
_PART_END = re.compile(f"{_HUMP.pattern}|[0-9]+\\b")


class Highlight(Struct, frozen=True):
    """A word to find in a hit's text."""

    start: str
    """How every form of the word begins, in lower case."""
    term: str | None
    """The stem that the word must have; None takes any word that begins so."""
    weight: float


class Occurrence(Struct, frozen=True, order=True, gc=False):
    """Where a text has the highlight of that number."""

    start: int
    end: int
    highlight: int


class Excerpt(Struct, frozen=True):
    """The span of a text to show, its weight, and the words in it that matched."""

    start: int
    end: int
    weight: float
    marked: tuple[str, ...]


def highlights(weighed: Iterable[tuple[Keyword, float]]) -> list[Highlight]:
    found = []
    for keyword, weight in weighed:
        if keyword.prefix:
            found.append(Highlight(keyword.prefix, None, weight))
        if keyword.parts or len(keyword.terms) > 1:
            found.append(Highlight(_folded(keyword.text), None, weight))
            found += highlights((part, weight / 2 / len(keyword.parts)) for part in keyword.parts)
        if len(keyword.terms) == 1:
            word, term = _folded(keyword.text), keyword.terms[0]
            start = next(word[:n] for n in range(len(word), -1, -1) if term[:n] == word[:n])
            found.append(Highlight(start, term, weight))
            if signed := analysis.signed(term):
                found.append(Highlight(signed, None, weight))
    return found


def excerpt(text: str, wanted: list[Highlight], size: int, *, opens: bool = False) -> Excerpt:
    """Cut out about `size` characters. A text that `opens` with its point may show its start."""
    folded = _folded(text)
    places = sorted(
        Occurrence(start, end, number)
        for number, highlight in enumerate(wanted)
        if highlight.start in folded
        for start, end in _places(text, folded, highlight)
    )
    if not places and not text.isascii():
        places = _respelt_places(text, wanted)
    weight, first, last = _densest(places, wanted, size)
    early = {place.highlight for place in places if place.end <= size - _SLACK}
    if opens and sum(wanted[number].weight for number in early) >= _OPENING_SHARE * weight:
        first = last = 0
    start, end = _around(text, first, last, size)
    start += len(text[start:end]) - len(text[start:end].lstrip("\n"))
    marked = (text[place.start : place.end] for place in places if start <= place.start < end)
    return Excerpt(start, end, weight, tuple(dict.fromkeys(marked)))


def _places(text: str, folded: str, highlight: Highlight) -> Iterator[tuple[int, int]]:
    at, found = -1, 0
    unspaced = not highlight.start.isascii() and analysis.is_unspaced(highlight.start)
    for _ in range(_MOST_TRIES if highlight.start else 0):
        at = folded.find(highlight.start, at + 1)
        if at < 0 or found == _MOST_PLACES:
            return
        end = at + len(highlight.start) if unspaced else _word_end(text, at, highlight)
        if end:
            found += 1
            yield at, end


def _respelt_places(text: str, wanted: list[Highlight]) -> list[Occurrence]:
    """Find, slowly, the words whose length changes as they are folded, such as `Straße`."""
    numbers = {highlight.term: number for number, highlight in enumerate(wanted)}
    foreign = (word for word in _CHUNK.finditer(text[:WHOLE_CHARS]) if not word[0].isascii())
    return [
        Occurrence(word.start(), word.end(), numbers[term])
        for word in foreign
        for term in analysis.terms(word[0])
        if term in numbers
    ][:_MOST_PLACES]


def _word_end(text: str, at: int, highlight: Highlight) -> int | None:
    """Find where the word ends, if one starts here and is the one wanted."""
    before = text[at - 1 : at]
    if before.isalnum() and not _HUMP.match(text, at) and not analysis.is_unspaced(before):
        return None
    least = at + len(highlight.start)
    end = _WORD_END.match(text, least).end()  # type: ignore[union-attr]
    if highlight.term is None or _first_term(text[at:end]) == highlight.term:
        return end
    hump = _PART_END.search(text, least, end)
    return hump.start() if hump and _first_term(text[at : hump.start()]) == highlight.term else None


def _densest(
    places: list[Occurrence], wanted: list[Highlight], size: int
) -> tuple[float, int, int]:
    """Find the tightest span of at most `size` whose distinct words weigh the most."""
    best = (0.0, 0, 0)
    latest: dict[int, Occurrence] = {}  # of each word that is near enough, the oldest first
    weight, end = 0.0, 0
    for place in places:
        if latest.pop(place.highlight, None) is None:
            weight += wanted[place.highlight].weight
        latest[place.highlight] = place
        end = max(end, place.end)
        while (oldest := next(iter(latest.values()))) is not place and end - oldest.start > size:
            weight -= wanted[latest.pop(oldest.highlight).highlight].weight
        is_tighter = end - oldest.start < best[2] - best[1]
        if weight > best[0] + _ROUNDING or (is_tighter and weight > best[0] - _ROUNDING):
            best = (weight, oldest.start, end)
    return best


def _around(text: str, first: int, last: int, size: int) -> tuple[int, int]:
    """Widen a span to `size`, more after it than before, and cut between words."""
    if len(text) <= size + size // 8:
        return 0, len(text)
    spare = max(0, size - (last - first))
    start = max(0, min(first - spare // 3, len(text) - size))
    end = min(len(text), start + size)
    if start:
        line = text.find("\n", start, first)
        start = (
            line if line >= 0 else text.find(" ", start, min(first, start + _SLACK))
        ) + 1 or start
    if end < len(text):
        gap = max(text.rfind(blank, max(last, end - _SLACK), end + 1) for blank in " \n")
        end = gap if gap > 0 else end
    return start, end


@lru_cache(maxsize=4096)
def _first_term(word: str) -> str | None:
    return next(iter(analysis.terms(word)), None)


def _folded(text: str) -> str:
    """Fold case and accents character for character, so that offsets stay valid."""
    if not text.isascii():
        # Most such texts have only a few arrows or dashes, which need no folding.
        foreign = set(text.encode().translate(None, _ASCII).decode())
        if changed := {ord(each): _bare(each) for each in foreign if _bare(each) != each}:
            text = text.translate(changed)
    return text.lower()


@lru_cache(maxsize=4096)
def _bare(character: str) -> str:
    if analysis.is_unspaced(character):
        return character
    folded = analysis.words(character)
    if len(folded) == len("".join(folded)) == 1:
        return folded[0]
    return unicodedata.normalize("NFD", character)[0].lower()[0]
