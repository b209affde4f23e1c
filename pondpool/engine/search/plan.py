"""Weigh a query's keywords in the subset, and respell those that find nothing there."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct
from tantivy import Query

from pondpool.engine.index import analysis
from pondpool.engine.index.layout import TEXT_FIELDS, TextField
from pondpool.engine.search import clauses, spelling, weights
from pondpool.engine.search.query import MOST_KEYWORDS, Keyword, ParsedQuery
from pondpool.engine.search.subset import Postings, Subset

_MOST_WORDS = 24
_MOST_PAIRS = 6
_MOST_RUNS = 12
_RUN_TERMS = 3
_MOST_CORRECTIONS = 3
_COMMON = 200  # messages: more than a search ranks
_NAME = re.compile(r"[\d_./]|[a-z][A-Z]")
_SHORT_HASH = re.compile(r"(?=.*\d)[0-9a-f]{7,}")


class Word(Struct, frozen=True, eq=False):
    """A keyword with its weights, and the messages that hold it."""

    keyword: Keyword
    weights: tuple[float, float]
    held: tuple[Postings, Postings]
    """Both of these are for `said` and for `work`."""
    often: Postings | None = None
    """The messages whose speech repeats it."""
    admits: bool = True
    """Whether it makes a match by itself, or only adds to one."""

    def weight_in(self, field: TextField) -> float:
        return self.weights[field == "work"]

    def count(self, field: TextField) -> int:
        return self.held[field == "work"].count

    def query(self, field: TextField) -> Query:
        return self.held[field == "work"].query

    @property
    def weight(self) -> float:
        return self.weight_in(self.main_field)

    @property
    def main_field(self) -> TextField:
        """Speech, unless nobody said it."""
        return "said" if self.count("said") else "work"

    @property
    def total(self) -> int:
        return self.held[0].count + self.held[1].count

    @property
    def queries(self) -> list[Query]:
        return [held.query for held in self.held if held.count]


class Run(Struct, frozen=True):
    """Terms that follow one another in the query, and earn more where they do so in a text."""

    terms: tuple[str, ...]
    gap: int
    words: tuple[Word, ...]
    share: float
    """Of its words' weight."""

    def weight_in(self, field: TextField) -> float:
        return self.share * sum(word.weight_in(field) for word in self.words)


class QueryPlan(Struct, frozen=True):
    """What a search looks for, once its keywords have been weighed and corrected."""

    words: list[Word]
    runs: list[Run]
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
    scale = _Scale(parsed, subset)
    words = [scale.weigh(keyword) for keyword in parsed.phrases if must]
    sent = {keyword.text: subset.sent_by(keyword.text) for keyword in keywords}
    senders = {name: rarity(count, subset.size) for name, count in sent.items() if count}
    keywords = [
        keyword for keyword in keywords if keyword.text not in senders or subset.count(keyword)
    ]
    corrections: dict[str, Keyword] = {}
    words += _found(keywords, subset, scale, corrections)
    words = _strongest([word for word in words if word.total])
    runs = _pasted_runs(parsed.pasted, words) if parsed.pasted else _pairs(words)
    if phrase := _held_phrase(parsed, words, runs, subset):
        # Its own rarity counts too: a phrase of common words may still be in one message alone.
        own = scale.weigh(phrase)
        said, work = (sum(word.weight_in(f) for word in (*words, own)) for f in TEXT_FIELDS)
        words.append(Word(phrase, (said, work), own.held, admits=False))
    words += _as_typed(words, scale)
    return QueryPlan(words, runs, senders, must, never, notes, corrections)


def rarity(count: int, among: int) -> float:
    """Compute BM25's inverse document frequency, flattened: a rare word may be an accident."""
    count = min(count, among)
    return math.pow(math.log(1 + (among - count + 0.5) / (count + 0.5)), weights.RARITY_POWER)


class _Scale:
    """Weighs the keywords of one query."""

    def __init__(self, parsed: ParsedQuery, subset: Subset) -> None:
        self._parsed = parsed
        self._subset = subset

    def weigh(self, keyword: Keyword, share: float = 1) -> Word:
        subset = self._subset
        said, work = held = subset.held(keyword)
        overall = rarity(said.count + work.count, subset.size)
        if self._parsed.pasted:  # its names are what changes from one time to the next
            return Word(keyword, (share * overall, share * overall), held)
        if _NAME.search(keyword.text):
            share *= weights.NAME
        is_one_term = len(keyword.terms) == 1
        if is_one_term and keyword.terms[0] in self._parsed.framing:
            share *= weights.FRAMING
        often = subset.often(keyword.terms[0]) if is_one_term and said.count else None
        # A subject is named again and again in one message, and a chance word only once.
        share *= 1 + weights.SUBJECT * (often.count if often else 0) / (said.count + 2)
        # `181` may be rare in speech, and yet number a line in every listing.
        in_speech = rarity(said.count, subset.spoken_size)
        in_work = weights.WORK * (min(overall, in_speech) if said.count else overall)
        return Word(keyword, (share * in_speech, share * in_work), held, often)


def _found(
    keywords: list[Keyword], subset: Subset, scale: _Scale, corrections: dict[str, Keyword]
) -> list[Word]:
    words: list[Word] = []
    tries = _MOST_CORRECTIONS
    waiting = [(keyword, 1.0) for keyword in reversed(keywords)]
    while waiting and len(words) < MOST_KEYWORDS:
        keyword, share = waiting.pop()
        if subset.count(keyword):
            words.append(scale.weigh(keyword, share))
            continue
        if _SHORT_HASH.fullmatch(keyword.text):
            words.append(scale.weigh(Keyword(keyword.text, keyword.forms, prefix=keyword.text)))
            continue
        if tries and len(keyword.terms) == 1 and keyword in keywords:  # not a part of one
            tries -= 1
            if better := spelling.respelt(keyword, subset, is_alone=len(keywords) == 1):
                corrections[keyword.text] = better
                words.append(scale.weigh(better, weights.CORRECTED))
                continue
        # The many parts of a path that is nowhere must not outweigh the rest of the query.
        waiting += ((part, len(keyword.parts) ** -0.5) for part in reversed(keyword.parts))
    return words


def _held_phrase(
    parsed: ParsedQuery, words: list[Word], runs: list[Run], subset: Subset
) -> Keyword | None:
    """Find the query as one phrase or, if it has only a few common words, the best run of them."""
    phrases = [parsed.verbatim] if parsed.verbatim and words else []
    if runs and len(words) <= _RUN_TERMS and all(word.total > _COMMON for word in words):
        text = " ".join(word.keyword.text for word in runs[0].words)
        phrases.append(Keyword(text, (runs[0].terms,)))
    return next(filter(subset.count, phrases), None)


def _as_typed(words: list[Word], scale: _Scale) -> list[Word]:
    """`hasItems` also finds "has items" in a sentence, but the name itself should come first."""
    credited = []
    for word in words:
        keyword = word.keyword
        if len(keyword.terms) == 1 and len(keyword.forms) > 1 and not keyword.prefix:
            own = scale.weigh(Keyword(keyword.text, keyword.forms[:1]))
            if 0 < own.total < word.total:
                credited.append(Word(own.keyword, own.weights, own.held, admits=False))
    return credited


def _pairs(words: list[Word]) -> list[Run]:
    """Pair the words that follow one another in the query, stop words aside."""
    pairs = [
        Run(left.keyword.terms + right.keyword.terms, weights.PAIR_GAP, (left, right), weights.PAIR)
        for left, right in pairwise(words)
        if all(len(word.keyword.terms) == 1 and not word.keyword.prefix for word in (left, right))
    ]
    return sorted(pairs, key=lambda run: -sum(word.weight for word in run.words))[:_MOST_PAIRS]


def _pasted_runs(terms: tuple[str, ...], words: list[Word]) -> list[Run]:
    """Cut a pasted text into short runs. An error keeps its wording when its names change."""
    by_term = {word.keyword.terms[0]: word for word in words if len(word.keyword.terms) == 1}
    runs = [
        Run(run, 0, tuple(by_term[term] for term in run if term in by_term), weights.PASTED_RUN)
        for run in dict.fromkeys(terms[at : at + _RUN_TERMS] for at in range(len(terms) - 2))
        if not by_term.keys().isdisjoint(run)
    ]
    return sorted(runs, key=lambda run: -run.weight_in("work"))[:_MOST_RUNS]


def _as_written(keyword: Keyword, shown: Sequence[str]) -> str:
    """Spell a correction as the hits do. It may be a mere stem: `linke` finds `linked`."""
    forms = [word.lower() for word in shown if tuple(analysis.terms(word)) == keyword.terms]
    return forms[0] if forms and keyword.text not in forms else keyword.text


def _strongest(words: list[Word]) -> list[Word]:
    """Keep each word once, in the query's order. Of a pasted page, keep the weightiest."""
    ranked = sorted(words, key=lambda word: -word.weight)
    best: dict[object, Word] = {}
    for word in ranked:
        best.setdefault((word.keyword.terms, word.keyword.prefix), word)
    kept = list(best.values())[:_MOST_WORDS]
    return [word for word in words if word in kept]


def _listed(keywords: tuple[Keyword, ...]) -> str:
    return ", ".join(f'"{keyword.text[:60]}"' for keyword in keywords[:5])
