"""Weigh a query's words in the domain, and mend those that find nothing there."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct
from tantivy import Query

from pondpool.engine import weights
from pondpool.engine.index import analysis
from pondpool.engine.index.layout import TextField
from pondpool.engine.search import clauses
from pondpool.engine.search.query import MOST_UNITS, Unit, Wanted, word_unit
from pondpool.engine.search.spelling import halves, near_spellings
from pondpool.engine.search.subset import Held, Subset

_MOST_WORDS = 24
_MOST_PAIRS = 4
_MOST_CORRECTIONS = 3
_SHORT_HASH = re.compile(r"(?=.*\d)[0-9a-f]{7,}")


class Word(Struct, frozen=True, eq=False):
    unit: Unit
    weight: float
    held: tuple[Held, Held]
    """In each text field."""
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
    """Words that follow one another in the query, stop words aside."""

    left: Word
    right: Word

    @property
    def weight(self) -> float:
        return weights.PAIR * (self.left.weight + self.right.weight) / 2


class Plan(Struct, frozen=True):
    words: list[Word]
    pairs: list[Pair]
    senders: dict[str, float]
    """Words that name someone, with the credit for what that person said."""
    must: list[Query]
    never: list[Query]
    notes: list[str]
    corrections: dict[str, Unit]
    """By the word that was typed."""

    def remarks(self, shown: Sequence[str]) -> list[str]:
        """`shown` has the words that matched in the hits."""
        return self.notes + [
            f'No message has "{typed}"; searched for "{_as_written(unit, shown)}".'
            for typed, unit in self.corrections.items()
        ]


def make_plan(wanted: Wanted, subset: Subset) -> Plan:
    notes: list[str] = []
    never = [clauses.holding(unit) for unit in wanted.excluded]
    must = [clauses.holding(unit) for unit in wanted.phrases]
    if wanted.excluded:
        notes.append(f"Left out messages with {_listed(wanted.excluded)}.")
    # Quotes in a question or a pasted error are often no demand.
    if must and wanted.words and not subset.view.count(subset.within(None, must, never)):
        notes.append(f"No message has {_listed(wanted.phrases)} exactly; searched for the words.")
        must, units = [], [*wanted.phrases, *wanted.words]
    else:
        units = list(wanted.words)
    words = [_weighed(unit, subset) for unit in wanted.phrases if must]
    sent = {unit.text: subset.sent_by(unit.text) for unit in units}
    senders = {name: rarity(count, subset.size) for name, count in sent.items() if count}
    units = [unit for unit in units if unit.text not in senders or subset.count(unit)]
    corrections: dict[str, Unit] = {}
    words += _found(units, subset, corrections)
    words = _strongest([word for word in words if word.total])
    if (verbatim := wanted.verbatim) and words and subset.count(verbatim):
        worth = weights.VERBATIM * sum(word.weight for word in words)
        words.append(Word(verbatim, worth, subset.held(verbatim), admits=False))
    pairs = [
        Pair(left, right)
        for left, right in pairwise(word for word in words if word.admits)
        if all(len(word.unit.terms) == 1 and not word.unit.prefix for word in (left, right))
    ]
    pairs.sort(key=lambda pair: -pair.weight)
    return Plan(words, pairs[:_MOST_PAIRS], senders, must, never, notes, corrections)


def rarity(count: int, among: int) -> float:
    """BM25's inverse document frequency."""
    count = min(count, among)
    return math.log(1 + (among - count + 0.5) / (count + 0.5))


def _weighed(unit: Unit, subset: Subset, share: float = 1, *, admits: bool = True) -> Word:
    extra = min(weights.MAX_EXTRA, weights.EXTRA_PER_TERM * (len(unit.terms) - 1))
    weight = share * (1 + extra) * rarity(subset.count(unit), subset.size)
    return Word(unit, weight, subset.held(unit), admits)


def _found(units: list[Unit], subset: Subset, corrections: dict[str, Unit]) -> list[Word]:
    words: list[Word] = []
    tries = _MOST_CORRECTIONS
    waiting = units[::-1]
    while waiting and len(words) < MOST_UNITS:
        unit = waiting.pop()
        if subset.count(unit):
            words.append(_weighed(unit, subset))
            if len(units) > 1:  # alone, it is in every match, and its parts with it
                words += (_weighed(part, subset, weights.PART, admits=False) for part in unit.parts)
        elif len(unit.terms) > 1:
            waiting += unit.parts[::-1]
        elif _SHORT_HASH.fullmatch(unit.text):
            words.append(_weighed(Unit(unit.text, unit.forms, prefix=unit.text), subset))
        elif tries and not unit.text.endswith("*"):
            tries -= 1
            is_alone = len(units) == 1
            if better := _corrected(unit, subset, is_alone=is_alone) or _parted(unit, subset):
                corrections[unit.text] = better
                words.append(_weighed(better, subset, weights.CORRECTED))
            else:
                waiting += unit.parts[::-1]
    return words


def _corrected(unit: Unit, subset: Subset, *, is_alone: bool) -> Unit | None:
    spellings = near_spellings(unit.text.lower(), is_alone=is_alone)
    by_term: dict[str, str] = {}
    for spelling, term in zip(spellings, analysis.terms(" ".join(spellings)), strict=False):
        by_term.setdefault(term, spelling)
    frequency = subset.view.searcher.doc_freq
    known = [
        word_unit(spelling)
        for term, spelling in by_term.items()
        if frequency("said", term) or frequency("work", term)
    ]
    best = max(known, key=subset.count, default=None)
    return best if best and subset.count(best) else None


def _as_written(unit: Unit, shown: Sequence[str]) -> str:
    """The index holds stems, so a correction may be no word: `linke` finds `linked`."""
    forms = [word.lower() for word in shown if tuple(analysis.terms(word)) == unit.terms]
    return forms[0] if forms and unit.text not in forms else unit.text


def _parted(unit: Unit, subset: Subset) -> Unit | None:
    """`leftpad` may have been written `left-pad`."""
    for left, right in halves(unit.text.lower()):
        parts = word_unit(left), word_unit(right)
        parted = Unit(f"{left} {right}", (parts[0].terms + parts[1].terms,), parts=parts)
        if all(subset.count(each) for each in (*parts, parted)):
            return parted
    return None


def _strongest(words: list[Word]) -> list[Word]:
    """Each word once, in the query's order; of a pasted page, only the most telling."""
    ranked = sorted(words, key=lambda word: (not word.admits, -word.weight))
    best: dict[object, Word] = {}
    for word in ranked:
        best.setdefault((word.unit.terms, word.unit.prefix), word)
    kept = list(best.values())[:_MOST_WORDS]
    return [word for word in words if word in kept]


def _listed(units: tuple[Unit, ...]) -> str:
    return ", ".join(f'"{unit.text[:60]}"' for unit in units[:5])
