"""Fetch from the index the matches that are worth ranking.

Scoring costs about 50 ns a message, so a search scores a bounded number. The rarest words lead, as
many as fit that number: they choose the messages. The others only add to those messages' scores.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from tantivy import DocAddress, Query

from pondpool.engine.index.documents import standing
from pondpool.engine.index.layout import TEXT_FIELDS, TextField
from pondpool.engine.index.reader import Scored
from pondpool.engine.search import clauses, weights
from pondpool.engine.search.plan import QueryPlan, Run, Word
from pondpool.engine.search.ranking import MessageMatch
from pondpool.engine.search.subset import Subset

DEPTH = {"said": 100, "work": 30}
MOST_SCORED = 6_000
MOST_COUNTED = 50_000

_ESTIMATED = "The number of matches is an estimate."
_NEWEST_ONLY = "These words are very common, so newer messages were preferred; add a rarer one."


class Candidates:
    """The matches that one search has fetched so far, and the ways to fetch more."""

    def __init__(self, subset: Subset, plan: QueryPlan, now: int) -> None:
        self._subset = subset
        self._view = subset.view
        self._plan = plan
        self._admitting = [word for word in plan.words if word.admits]
        self._scorings = {field: Scoring(plan, field) for field in TEXT_FIELDS}
        self._best_work = self._scorings["work"].most * standing("work", 0, now)
        # A lone word lends nothing to its neighbours, so its weaker matches cannot rise far.
        self._depth = DEPTH if len(plan.words) > 1 else {f: n // 2 for f, n in DEPTH.items()}
        self._counted: dict[int, int] = {}
        self._has_all = not self._admitting
        """Whether every match has been fetched, so that the index need not count them."""
        self.matches: dict[int, MessageMatch] = {}
        self.notes: dict[str, None] = {}

    @cached_property
    def total(self) -> int:
        """The number of messages that match, whether or not they were fetched."""
        if self._has_all:
            return sum(self._counted.values())
        counts = [held.count for word in self._admitting for held in word.held]
        if sum(counts) <= MOST_COUNTED or self._plan.must or self._plan.never:
            return self._view.count(self._within(self._matching))
        self.notes = {_ESTIMATED: None} | self.notes
        size = self._subset.size
        return round(size * (1 - math.prod(max(0, 1 - count / size) for count in counts)))

    def count_in(self, stretches: Sequence[int]) -> dict[int, int]:
        """Count the messages that match in each stretch."""
        unknown = [key for key in stretches if key not in self._counted]
        if unknown and not self._has_all:
            query = self._within(self._matching, [clauses.one_of("stretch", unknown)])
            self._counted |= dict.fromkeys(unknown, 0) | self._view.per_stretch(query, len(unknown))
        return {key: self._counted.get(key, 0) for key in stretches}

    def spread(self, stretches: Sequence[int], words: Sequence[Word]) -> list[dict[int, int]]:
        """Count, for each word, the messages of each stretch that hold it."""
        inside = [clauses.one_of("stretch", stretches)]
        queries = [word.query(word.main_field) for word in words]
        if len(queries) < 2:  # a lone word may be in too many messages to list
            within = (self._subset.within(query, inside) for query in queries)
            return [self._view.per_stretch(query, len(stretches)) for query in within]
        # Each word is worth one bit, so a message's score tells which of them it holds.
        bits = clauses.either(clauses.worth(query, 1 << bit) for bit, query in enumerate(queries))
        most = sum(size.messages for size in self._subset.sizes(stretches).values())
        found = self._view.scores_per_stretch(self._subset.within(bits, inside), most)
        spread: list[dict[int, int]] = [{} for _ in words]
        for (stretch, score), count in found.items():
            for bit, counts in enumerate(spread):
                if int(score) >> bit & 1:
                    counts[stretch] = counts.get(stretch, 0) + count
        return spread

    def add_best(self, must: Sequence[Query] = (), never: Sequence[Query] = ()) -> None:
        said = self._best("said", must, never)
        found: dict[TextField, list[Scored]] = {"said": said}
        # Tool output is skipped if it cannot outrank the conversation's hits.
        if len(said) < self._depth["said"] or said[-1][0] < self._best_work:
            found["work"] = self._best("work", must, never)
        self._add_scored(found)
        if not (must or never) and all(self._is_all(*each) for each in found.items()):
            self._counted = Counter(match.stretch for match in self.matches.values())
            self._has_all = True

    def add_any(self, never: Sequence[Query]) -> None:
        """Add the best matches of any word, however common: from the newest, else from all."""
        before = len(self.matches)
        for field, scoring in self._scorings.items():
            if words := scoring.rarest_first:
                share = MOST_SCORED / sum(word.count(field) for word in words)
                if share < 1:
                    newest = [self._subset.newest(share)]
                    self._add_scored({field: self._scored(field, words, newest, never)})
                if share >= 1 or len(self.matches) == before:
                    self._add_scored({field: self._scored(field, words, (), never)})

    def add_newest(self, never: Sequence[Query] = ()) -> None:
        self._add(self._view.newest(self._within(self._matching, never=never), DEPTH["said"]))

    def add_turns(self, turns: Sequence[int]) -> list[MessageMatch]:
        """Add those of these turns that the subset, the phrases and the exclusions allow."""
        query = self._within(None, [clauses.one_of("turn", turns)])
        return self._add(self._view.newest(query, len(turns)))

    def add_ids(
        self, ids: Sequence[int], field: TextField, *, scored: bool = True
    ) -> list[MessageMatch]:
        """Add those of these messages that are allowed, even with no word in that field."""
        scoring = self._scorings[field]
        words = scoring.rarest_first if scored else []
        credit = [scoring.led_by(words)[0]] if words else []
        query = clauses.with_credit(clauses.worth(clauses.one_of("id", ids), 0), credit)
        return self._add_scored({field: self._view.best(self._within(query), field, len(ids))})

    @cached_property
    def _matching(self) -> Query:
        return clauses.either(query for word in self._admitting for query in word.queries)

    def _best(
        self, field: TextField, must: Sequence[Query], never: Sequence[Query]
    ) -> list[Scored]:
        words = self._scorings[field].rarest_first
        if not words:
            return []
        if words[0].count(field) <= MOST_SCORED or must or self._plan.must:
            return self._scored(field, _leading(words, field), must, never)
        # Even the rarest word is everywhere. Messages with all the words are fewer, and better.
        with_all = self._scored(field, words, (), never, every=True) if len(words) > 1 else []
        if len(with_all) >= self._depth[field] // 2:
            return with_all
        rarest = words[0].count(field)
        newest = []
        if rarest > MOST_COUNTED and self._subset.whole_sessions:
            self.notes[_NEWEST_ONLY] = None
            newest = [self._subset.newest(MOST_SCORED / rarest)]
        return with_all + self._scored(field, words[:1], newest, never)

    def _is_all(self, field: TextField, found: list[Scored]) -> bool:
        """Whether `found` is every match: all the words led, and it fell short of the depth."""
        held = sum(word.count(field) for word in self._scorings[field].rarest_first)
        return held <= MOST_SCORED and len(found) < self._depth[field]

    def _scored(
        self,
        field: TextField,
        leading: list[Word],
        must: Sequence[Query],
        never: Sequence[Query],
        *,
        every: bool = False,
    ) -> list[Scored]:
        query, flat = self._scorings[field].led_by(leading, every=every)
        return self._view.best(self._within(query, must, never), field, self._depth[field], flat)

    def _add_scored(self, found: Mapping[TextField, list[Scored]]) -> list[MessageMatch]:
        matches = self._add([address for hits in found.values() for _, address in hits])
        unscored = iter(matches)
        for field, hits in found.items():
            for (score, _), match in zip(hits, unscored, strict=False):
                setattr(match, field, score)
        return matches

    def _add(self, addresses: list[DocAddress]) -> list[MessageMatch]:
        if not addresses:
            return []
        names = ("id", "origin", "stretch", "turn", "asks", "time", "said_chars")
        columns = [self._view.column(name, addresses) for name in names]
        return list(map(self.matches.setdefault, columns[0], map(MessageMatch, *columns)))

    def _within(
        self, query: Query | None, must: Iterable[Query] = (), never: Iterable[Query] = ()
    ) -> Query:
        return self._subset.within(query, [*self._plan.must, *must], [*self._plan.never, *never])


def _leading(rarest_first: list[Word], field: TextField) -> list[Word]:
    totals = accumulate(word.count(field) for word in rarest_first)
    return rarest_first[: max(1, sum(total <= MOST_SCORED for total in totals))]


class Scoring:
    """Builds the queries that score one text field for a plan."""

    def __init__(self, plan: QueryPlan, field: TextField) -> None:
        self._field = field
        self._senders = plan.senders
        self._words = [word for word in plan.words if word.count(field)]
        self._runs = [
            run
            for run in plan.runs
            if 0 < min(word.count(field) for word in run.words) <= MOST_SCORED
        ]
        admitting = (word for word in self._words if word.admits)
        self.rarest_first = sorted(admitting, key=lambda word: word.count(field))

    @property
    def most(self) -> float:
        """The score of a message that has every word once, and every run and sender."""
        parts: list[Word | Run] = [*self._words, *self._runs]
        return sum(part.weight_in(self._field) for part in parts) + sum(self._senders.values())

    def led_by(self, leading: list[Word], *, every: bool = False) -> tuple[Query, float | None]:
        """Match any leading word, or every one, and score by all that the plan has.

        Return the query, and its score if that is the same for every match.
        """
        credit = self._credit(but=leading)
        if every or len(leading) == 1:
            score = sum(clauses.on_grid(word.weight_in(self._field)) for word in leading)
            lead = clauses.worth(clauses.each(word.query(self._field) for word in leading), score)
            return clauses.with_credit(lead, credit), None if credit else score
        lead = clauses.either(
            clauses.worth(word.query(self._field), word.weight_in(self._field)) for word in leading
        )
        return clauses.with_credit(lead, credit), None

    def _credit(self, but: list[Word]) -> list[Query]:
        """List what adds to a match's score: all that is rare as one, and then each common word."""
        field = self._field
        rare: list[Query] = []
        common: list[Query] = []
        for word in self._words:
            if word not in but:
                credit = clauses.worth(word.query(field), word.weight_in(field))
                (rare if word.count(field) <= MOST_SCORED else common).append(credit)
            if field == "said" and word.often and word.often.count:
                credit = clauses.worth(word.often.query, weights.OFTEN * word.weight)
                (rare if word.often.count <= MOST_SCORED else common).append(credit)
        rare += (
            clauses.worth(clauses.in_a_row(field, run.terms, run.gap), run.weight_in(field))
            for run in self._runs
        )
        common += (
            clauses.worth(clauses.term("sender", name), worth)
            for name, worth in self._senders.items()
        )
        # A union is read whole, which for short lists is quicker than skipping along each.
        return [clauses.either(rare), *common] if rare else common
