"""Fetch from the index the matches that are worth ranking.

Scoring costs about 50 ns a message, so a search scores a bounded number: words lead rarest first
while they fit, and the others only add to the scores of what those bring in.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

from tantivy import DocAddress, Query

from pondpool.engine import weights
from pondpool.engine.index import layout
from pondpool.engine.index.layout import TEXT_FIELDS, TextField
from pondpool.engine.search import clauses
from pondpool.engine.search.domain import Domain
from pondpool.engine.search.plan import Plan, Word
from pondpool.engine.search.ranking import Match

DEPTH = {"said": 100, "work": 30}
MOST_SCORED = 6_000
MOST_COUNTED = 50_000

_ESTIMATED = "The number of matches is an estimate."
_NEWEST_ONLY = "These words are very common, so newer messages were preferred; add a rarer one."


class Gathering:
    def __init__(self, domain: Domain, plan: Plan) -> None:
        self._domain = domain
        self._view = domain.view
        self._plan = plan
        self._admitting = [word for word in plan.words if word.admits]
        self._matching = plan.matching()
        self._counted: dict[int, int] = {}
        self.matches: dict[int, Match] = {}
        self.notes: dict[str, None] = {}

    def count(self) -> int:
        counts = [count for word in self._admitting for count in word.counts]
        if sum(counts) <= MOST_COUNTED or self._plan.must or self._plan.never:
            return self._view.count(self._within(self._matching)) if counts else 0
        self.notes[_ESTIMATED] = None
        size = self._domain.size
        return round(size * (1 - math.prod(max(0, 1 - count / size) for count in counts)))

    def count_in(self, stretches: Sequence[int]) -> dict[int, int]:
        """For each stretch, how many messages match."""
        if unknown := [key for key in stretches if key not in self._counted]:
            query = self._within(self._matching, [clauses.one_of("stretch", unknown)])
            self._counted |= dict.fromkeys(unknown, 0) | self._view.per_stretch(query, len(unknown))
        return {key: self._counted[key] for key in stretches}

    def spread(self, stretches: Sequence[int], words: Sequence[Word]) -> list[dict[int, int]]:
        """For each word, how many messages of each stretch hold it."""
        if len(self._admitting) == 1:
            return [self.count_in(stretches) for _ in words]
        inside = [clauses.one_of("stretch", stretches)]
        queries = (self._domain.within(word.holding, inside) for word in words)
        return [self._view.per_stretch(query, len(stretches)) for query in queries]

    def add_best(self, must: Sequence[Query] = (), never: Sequence[Query] = ()) -> None:
        for field in TEXT_FIELDS:
            words = sorted(self._present(field), key=lambda word: word.count(field))
            if not words:
                continue
            if words[0].count(field) <= MOST_SCORED or must or self._plan.must:
                self._add_scored(field, self._scoring(field, _leading(words, field)), must, never)
            else:
                self._add_common(field, words, never)

    def _add_common(self, field: TextField, words: list[Word], never: Sequence[Query]) -> None:
        """Even the rarest word is everywhere. Those that have them all are fewer, and better."""
        if len(words) > 1:
            scoring = self._scoring(field, words, every=True)
            if len(self._add_scored(field, scoring, (), never)) >= DEPTH[field] // 2:
                return
        rarest = words[0].count(field)
        newest = []
        if rarest > MOST_COUNTED and self._domain.whole_sessions:
            self.notes[_NEWEST_ONLY] = None
            newest = [self._domain.newest(MOST_SCORED / rarest)]
        self._add_scored(field, self._scoring(field, words[:1]), newest, never)

    def add_any(self, never: Sequence[Query]) -> None:
        """The best by any word, however common: among the newest, and failing that among all."""
        before = len(self.matches)
        for field in TEXT_FIELDS:
            if words := self._present(field):
                scoring = self._scoring(field, words)
                share = MOST_SCORED / sum(word.count(field) for word in words)
                if share < 1:
                    self._add_scored(field, scoring, [self._domain.newest(share)], never)
                if share >= 1 or len(self.matches) == before:
                    self._add_scored(field, scoring, (), never)

    def add_newest(self, never: Sequence[Query] = ()) -> None:
        self._add(self._view.newest(self._within(self._matching, never=never), DEPTH["said"]))

    def add_turns(self, turns: Sequence[int]) -> list[Match]:
        """Those of these that the domain, the phrases and the exclusions allow."""
        query = self._within(None, [clauses.one_of("turn", turns)])
        return self._add(self._view.newest(query, len(turns)))

    def add_ids(self, ids: Sequence[int], field: TextField, *, scored: bool = True) -> list[Match]:
        """Those of these that are allowed, whether or not they have a word in that field."""
        words = self._present(field) if scored else []
        credit = [self._scoring(field, words)] if words else []
        these = clauses.worth(clauses.one_of("id", ids), 0)
        return self._add_scored(field, clauses.with_credit(these, credit), (), (), len(ids))

    def _present(self, field: TextField) -> list[Word]:
        return [word for word in self._admitting if word.count(field)]

    def _scoring(self, field: TextField, leading: list[Word], *, every: bool = False) -> Query:
        """Match any of the leading words, or every one, and score by all that the plan has."""
        lead: list[Query] = []
        credit: list[Query] = []
        for word in self._plan.words:
            if word.count(field):
                query = clauses.worth(clauses.holding(word.unit, [field]), word.weight)
                (lead if word in leading else credit).append(query)
        for name, weight in self._plan.senders.items():
            credit.append(clauses.worth(clauses.term("sender", name), weight))
        for pair in self._plan.pairs:
            if 0 < min(pair.left.count(field), pair.right.count(field)) <= MOST_SCORED:
                terms = (*pair.left.unit.terms, *pair.right.unit.terms)
                close = clauses.in_a_row(field, terms, weights.PAIR_GAP)
                credit.append(clauses.worth(close, pair.weight))
        return clauses.with_credit(clauses.each(lead) if every else clauses.either(lead), credit)

    def _add_scored(
        self,
        field: TextField,
        scoring: Query,
        must: Sequence[Query],
        never: Sequence[Query],
        depth: int | None = None,
    ) -> list[Match]:
        hits = self._view.best(self._within(scoring, must, never), field, depth or DEPTH[field])
        matches = self._add([address for _, address in hits])
        for match, (score, _) in zip(matches, hits, strict=True):
            setattr(match, field, score / layout.WEIGHT_SCALE)
        return matches

    def _add(self, addresses: list[DocAddress]) -> list[Match]:
        if not addresses:
            return []
        names = ("id", "origin", "stretch", "turn", "asks", "time")
        columns = [self._view.column(name, addresses) for name in names]
        return list(map(self.matches.setdefault, columns[0], map(Match, *columns)))

    def _within(
        self, query: Query | None, must: Iterable[Query] = (), never: Iterable[Query] = ()
    ) -> Query:
        return self._domain.within(query, [*self._plan.must, *must], [*self._plan.never, *never])


def _leading(rarest_first: list[Word], field: TextField) -> list[Word]:
    totals = accumulate(word.count(field) for word in rarest_first)
    return rarest_first[: max(1, sum(total <= MOST_SCORED for total in totals))]
