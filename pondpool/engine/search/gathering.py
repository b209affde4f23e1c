"""Fetch from the index the matches that are worth ranking."""

from collections.abc import Iterable, Sequence
from typing import Literal

from tantivy import DocAddress, Query

from pondpool.engine import weights
from pondpool.engine.index import layout
from pondpool.engine.index.layout import TEXT_FIELDS, TextField
from pondpool.engine.search import clauses
from pondpool.engine.search.domain import Domain
from pondpool.engine.search.plan import Plan, Word
from pondpool.engine.search.ranking import Match

_DEPTH = {"said": 200, "work": 50}
_SCORED_MESSAGES = 20_000
"""Past this many, the commoner words add to other words' matches, and bring in none."""


class Gathering:
    def __init__(self, domain: Domain, plan: Plan) -> None:
        self._domain = domain
        self._view = domain.view
        self._plan = plan
        self._matching = plan.matching()
        self.matches: dict[int, Match] = {}

    def count(self) -> int:
        return self._view.count(self._within(self._matching))

    def count_in(self, stretches: Sequence[int], word: Word | None = None) -> dict[int, int]:
        """For each stretch, how many messages match; or how many hold this word."""
        inside = [clauses.one_of("stretch", stretches)]
        if word:
            query = self._domain.within(clauses.holding(word.unit, word.fields), inside)
        else:
            query = self._within(self._matching, inside)
        return self._view.per_stretch(query, len(stretches))

    def add_best(
        self, must: Sequence[Query] = (), never: Sequence[Query] = (), *, every_word: bool = False
    ) -> None:
        for field in TEXT_FIELDS:
            self._add_scored(field, self._scoring(field, every_word), _DEPTH[field], must, never)

    def add_newest(self, never: Sequence[Query] = ()) -> None:
        query = self._within(self._matching, never=never)
        found = self._view.searcher.search(query, _DEPTH["said"], False, order_by_field="time")
        self._add([address for _, address in found.hits])

    def add_known(self, field: Literal["id", "turn"], keys: Sequence[int]) -> list[Match]:
        """Those of these messages that the domain, the phrases and the exclusions allow."""
        query = self._within(None, [clauses.one_of(field, keys)])
        found = self._view.searcher.search(query, len(keys) or 1, False, order_by_field="id")
        return self._add([address for _, address in found.hits])

    def score(self, ids: Sequence[int]) -> None:
        """Score the words of messages that were fetched for another reason."""
        these = [clauses.one_of("id", ids)]
        for field in TEXT_FIELDS:
            self._add_scored(field, self._scoring(field, True), len(ids) or 1, these, ())

    def _scoring(self, field: TextField, every_word: bool) -> Query | None:
        present = [word for word in self._plan.words if word.count(field)]
        leading: list[Query] = []
        credit: list[Query] = []
        scored = 0
        for word in sorted(present, key=lambda word: word.count(field)):
            scored += word.count(field) if word.admits else 0
            leads = word.admits and (every_word or not leading or scored <= _SCORED_MESSAGES)
            query = clauses.worth(clauses.holding(word.unit, [field]), word.weight)
            (leading if leads else credit).append(query)
        credit += (
            clauses.worth(clauses.in_a_row(field, pair, weights.PAIR_GAP), weight)
            for pair, weight in self._plan.pairs.items()
        )
        return clauses.with_credit(clauses.either(leading), credit) if leading else None

    def _add_scored(
        self,
        field: TextField,
        scoring: Query | None,
        depth: int,
        must: Sequence[Query],
        never: Sequence[Query],
    ) -> None:
        if scoring is None:
            return
        query = self._within(scoring, must, never)
        hits = self._view.best(query, field, depth)
        for match, (score, _) in zip(self._add([hit[1] for hit in hits]), hits, strict=True):
            setattr(match, field, score / layout.WEIGHT_SCALE)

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
