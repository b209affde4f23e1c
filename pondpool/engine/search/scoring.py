"""A plan as the queries that score one text field."""

from typing import NamedTuple

from tantivy import Query

from pondpool.engine import weights
from pondpool.engine.index.layout import TextField
from pondpool.engine.search import clauses
from pondpool.engine.search.plan import Pair, QueryPlan, Word


class Led(NamedTuple):
    query: Query
    flat: float | None
    """The score, if it is the same for every match."""


class Scoring:
    def __init__(self, plan: QueryPlan, field: TextField, most_paired: int) -> None:
        """Closeness counts only where one of the two words is in at most `most_paired` messages."""
        self._field = field
        self._senders = plan.senders
        self._words = [word for word in plan.words if word.count(field)]
        self._pairs = [
            pair
            for pair in plan.pairs
            if 0 < min(pair.left.count(field), pair.right.count(field)) <= most_paired
        ]
        admitting = (word for word in self._words if word.admits)
        self.rarest_first = sorted(admitting, key=lambda word: word.count(field))

    @property
    def most(self) -> float:
        """The score of a message that has it all."""
        parts: list[Word | Pair] = [*self._words, *self._pairs]
        return sum(part.weight for part in parts) + sum(self._senders.values())

    def led_by(self, leading: list[Word], *, every: bool = False) -> Led:
        """Match any of the leading words, or every one, and score by all that the plan has."""
        credit = self._credit(but=leading)
        if every or len(leading) == 1:
            score = sum(clauses.on_grid(word.weight) for word in leading)
            lead = clauses.worth(clauses.each(word.query(self._field) for word in leading), score)
            return Led(clauses.with_credit(lead, credit), None if credit else score)
        lead = clauses.either(
            clauses.worth(word.query(self._field), word.weight) for word in leading
        )
        return Led(clauses.with_credit(lead, credit), None)

    def _credit(self, but: list[Word]) -> list[Query]:
        credit = [(word.query(self._field), word.weight) for word in self._words if word not in but]
        credit += ((clauses.term("sender", name), worth) for name, worth in self._senders.items())
        for pair in self._pairs:
            terms = (*pair.left.keyword.terms, *pair.right.keyword.terms)
            credit.append((clauses.in_a_row(self._field, terms, weights.PAIR_GAP), pair.weight))
        return [clauses.worth(query, weight) for query, weight in credit]
