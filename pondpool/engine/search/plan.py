"""Weigh a query's keywords in the subset, and respell those that find nothing there."""

import math
import re
import string
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct
from tantivy import Query

from pondpool.engine.index import analysis
from pondpool.engine.index.layout import TextField
from pondpool.engine.search import clauses, weights
from pondpool.engine.search.query import MOST_KEYWORDS, Keyword, ParsedQuery, plain_keyword
from pondpool.engine.search.subset import Postings, Subset

_MOST_WORDS = 24
_MOST_PAIRS = 4
_MOST_CORRECTIONS = 3
_SHORTEST_TO_CORRECT = 5
_SHORTEST_TO_CHANGE = 7
_SHORTEST_HALF = 3
_LONGEST_TO_CORRECT = 24
_ALPHABETS = (
    string.ascii_lowercase,
    "".join(map(chr, range(0x3B1, 0x3CA))),  # Greek
    "".join(map(chr, range(0x430, 0x450))),  # Cyrillic
)
_SHORT_HASH = re.compile(r"(?=.*\d)[0-9a-f]{7,}")


class Word(Struct, frozen=True, eq=False):
    """A keyword with its weight, and the messages that hold it."""

    keyword: Keyword
    weight: float
    held: tuple[Postings, Postings]
    """Its postings in `said` and in `work`."""
    admits: bool = True
    """Whether it makes a match by itself, or only adds to one."""

    def count(self, field: TextField) -> int:
        return self.held[field == "work"].count

    def query(self, field: TextField) -> Query:
        return self.held[field == "work"].query

    @property
    def total(self) -> int:
        return self.held[0].count + self.held[1].count

    @property
    def queries(self) -> list[Query]:
        return [held.query for held in self.held if held.count]


class Pair(Struct, frozen=True):
    """Two words that follow one another in the query, stop words aside."""

    left: Word
    right: Word

    @property
    def weight(self) -> float:
        return weights.PAIR * (self.left.weight + self.right.weight) / 2


class QueryPlan(Struct, frozen=True):
    """What a search looks for, once its keywords have been weighed and corrected."""

    words: list[Word]
    pairs: list[Pair]
    senders: dict[str, float]
    """The words that name a sender, each with the credit for what that person said."""
    must: list[Query]
    never: list[Query]
    notes: list[str]
    corrections: dict[str, Keyword]
    """The keyword that is searched for in place of each mistyped word."""

    def remarks(self, shown: Sequence[str]) -> list[str]:
        """Tell how the query was read. `shown` has the words that matched in the hits."""
        return self.notes + [
            f'No message has "{typed}"; searched for "{_as_written(keyword, shown)}".'
            for typed, keyword in self.corrections.items()
        ]


def make_plan(parsed: ParsedQuery, subset: Subset) -> QueryPlan:
    notes: list[str] = []
    never = [clauses.holding(keyword) for keyword in parsed.excluded]
    must = [clauses.holding(keyword) for keyword in parsed.phrases]
    if parsed.excluded:
        notes.append(f"Left out messages with {_listed(parsed.excluded)}.")
    # Quotation marks in a question or a pasted error often do not ask for an exact phrase.
    if must and parsed.words and not subset.view.count(subset.within(None, must, never)):
        notes.append(f"No message has {_listed(parsed.phrases)} exactly; searched for the words.")
        must, keywords = [], [*parsed.phrases, *parsed.words]
    else:
        keywords = list(parsed.words)
    words = [_weighed(keyword, subset) for keyword in parsed.phrases if must]
    sent = {keyword.text: subset.sent_by(keyword.text) for keyword in keywords}
    senders = {name: rarity(count, subset.size) for name, count in sent.items() if count}
    keywords = [
        keyword for keyword in keywords if keyword.text not in senders or subset.count(keyword)
    ]
    corrections: dict[str, Keyword] = {}
    words += _found(keywords, subset, corrections)
    words = _strongest([word for word in words if word.total])
    if (verbatim := parsed.verbatim) and words and subset.count(verbatim):
        worth = weights.VERBATIM * sum(word.weight for word in words)
        words.append(Word(verbatim, worth, subset.held(verbatim), admits=False))
    pairs = [
        Pair(left, right)
        for left, right in pairwise(word for word in words if word.admits)
        if all(len(word.keyword.terms) == 1 and not word.keyword.prefix for word in (left, right))
    ]
    pairs.sort(key=lambda pair: -pair.weight)
    return QueryPlan(words, pairs[:_MOST_PAIRS], senders, must, never, notes, corrections)


def rarity(count: int, among: int) -> float:
    """Compute BM25's inverse document frequency."""
    count = min(count, among)
    return math.log(1 + (among - count + 0.5) / (count + 0.5))


def _weighed(keyword: Keyword, subset: Subset, share: float = 1, *, admits: bool = True) -> Word:
    extra = min(weights.MAX_EXTRA, weights.EXTRA_PER_TERM * (len(keyword.terms) - 1))
    weight = share * (1 + extra) * rarity(subset.count(keyword), subset.size)
    return Word(keyword, weight, subset.held(keyword), admits)


def _found(keywords: list[Keyword], subset: Subset, corrections: dict[str, Keyword]) -> list[Word]:
    words: list[Word] = []
    tries = _MOST_CORRECTIONS
    waiting = keywords[::-1]
    while waiting and len(words) < MOST_KEYWORDS:
        keyword = waiting.pop()
        if subset.count(keyword):
            words.append(_weighed(keyword, subset))
            if len(keywords) > 1:  # alone, it is in every match, and its parts with it
                words += (
                    _weighed(part, subset, weights.PART, admits=False) for part in keyword.parts
                )
        elif len(keyword.terms) > 1:
            waiting += keyword.parts[::-1]
        elif _SHORT_HASH.fullmatch(keyword.text):
            words.append(
                _weighed(Keyword(keyword.text, keyword.forms, prefix=keyword.text), subset)
            )
        elif tries and not keyword.text.endswith("*"):
            tries -= 1
            is_alone = len(keywords) == 1
            if better := _corrected(keyword, subset, is_alone=is_alone) or _parted(keyword, subset):
                corrections[keyword.text] = better
                words.append(_weighed(better, subset, weights.CORRECTED))
            else:
                waiting += keyword.parts[::-1]
    return words


def _corrected(keyword: Keyword, subset: Subset, *, is_alone: bool) -> Keyword | None:
    spellings = _near_spellings(keyword.text.lower(), is_alone=is_alone)
    by_term: dict[str, str] = {}
    for spelling, term in zip(spellings, analysis.terms(" ".join(spellings)), strict=False):
        by_term.setdefault(term, spelling)
    frequency = subset.view.doc_freq
    known = [
        plain_keyword(spelling)
        for term, spelling in by_term.items()
        if frequency("said", term) or frequency("work", term)
    ]
    best = max(known, key=subset.count, default=None)
    return best if best and subset.count(best) else None


def _as_written(keyword: Keyword, shown: Sequence[str]) -> str:
    """Spell a correction as the hits do. It may be a mere stem: `linke` finds `linked`."""
    forms = [word.lower() for word in shown if tuple(analysis.terms(word)) == keyword.terms]
    return forms[0] if forms and keyword.text not in forms else keyword.text


def _parted(keyword: Keyword, subset: Subset) -> Keyword | None:
    """Try a word as two: `leftpad` may have been written `left-pad`."""
    for left, right in _halves(keyword.text.lower()):
        parts = plain_keyword(left), plain_keyword(right)
        parted = Keyword(f"{left} {right}", (parts[0].terms + parts[1].terms,), parts=parts)
        if all(subset.count(each) for each in (*parts, parted)):
            return parted
    return None


def _strongest(words: list[Word]) -> list[Word]:
    """Keep each word once, in the query's order. Of a pasted page, keep the weightiest."""
    ranked = sorted(words, key=lambda word: (not word.admits, -word.weight))
    best: dict[object, Word] = {}
    for word in ranked:
        best.setdefault((word.keyword.terms, word.keyword.prefix), word)
    kept = list(best.values())[:_MOST_WORDS]
    return [word for word in words if word in kept]


def _listed(keywords: tuple[Keyword, ...]) -> str:
    return ", ".join(f'"{keyword.text[:60]}"' for keyword in keywords[:5])


def _near_spellings(word: str, *, is_alone: bool) -> list[str]:
    """List a word's misspellings, likeliest first. Short words and numbers have too many."""
    if not (_SHORTEST_TO_CORRECT <= len(word) <= _LONGEST_TO_CORRECT and word.isalpha()):
        return []
    letters = next((alphabet for alphabet in _ALPHABETS if word[0] in alphabet), sorted(set(word)))
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    swapped = [left + right[1] + right[0] + right[2:] for left, right in cuts[:-2]]
    dropped = [left + right[1:] for left, right in cuts[:-1]]
    # A slip in the first letter is rare, and another first letter is mostly another word.
    added = [left + letter + right for left, right in cuts[1:] for letter in letters]
    changed = [left + letter + right[1:] for left, right in cuts[1:-1] for letter in letters]
    if len(word) < _SHORTEST_TO_CHANGE and not is_alone:
        changed = []  # "decide" is missing because nobody said it, and is no slip for "decode"
    return [near for near in dict.fromkeys(swapped + dropped + added + changed) if near != word]


def _halves(word: str) -> list[tuple[str, str]]:
    """List the ways to read a word as two with the space left out."""
    if len(word) > _LONGEST_TO_CORRECT or not (word.isascii() and word.isalpha()):
        return []
    cuts = range(_SHORTEST_HALF, len(word) - _SHORTEST_HALF + 1)
    return [(word[:at], word[at:]) for at in cuts]
