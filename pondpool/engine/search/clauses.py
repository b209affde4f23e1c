"""tantivy queries, built from terms and never parsed from text."""

import math
from collections.abc import Iterable, Sequence

from tantivy import Occur, Query

from pondpool.engine.index.layout import SCHEMA, TEXT_FIELDS
from pondpool.engine.search.query import Keyword

_GRID = 4096
_UNION_BEATS_SET = 48  # values: a union skips ahead, while a set fills a bitmap of the whole index


def term(field: str, value: str | int) -> Query:
    return Query.term_query(SCHEMA, field, value, "basic")


def in_a_row(field: str, terms: Sequence[str], gap: int = 0) -> Query:
    if len(terms) < 2:  # tantivy panics at such a phrase
        return term(field, terms[0]) if terms else Query.empty_query()
    return Query.phrase_query(SCHEMA, field, list(terms), gap)


def one_of(field: str, values: Sequence[str] | Sequence[int]) -> Query:
    if len(values) > _UNION_BEATS_SET:
        return Query.term_set_query(SCHEMA, field, values)
    return either(term(field, value) for value in values)


def either(queries: Iterable[Query]) -> Query:
    """Match any of the queries, and add up their scores."""
    listed = list(queries)
    if len(listed) < 2:
        return listed[0] if listed else Query.empty_query()
    return Query.boolean_query([(Occur.Should, query) for query in listed])


def each(queries: Iterable[Query]) -> Query:
    """Match all of the queries, and add up their scores."""
    listed = [(Occur.Must, query) for query in queries]
    return Query.boolean_query(listed) if len(listed) > 1 else listed[0][1]


def narrowed(query: Query | None, must: Iterable[Query] = (), never: Iterable[Query] = ()) -> Query:
    """Filter a query without changing its scores. None stands for every message."""
    clauses = [(Occur.Must, worth(other, 0)) for other in must]
    if query is not None or not clauses:
        clauses.append((Occur.Must, query or Query.all_query()))
    clauses += ((Occur.MustNot, other) for other in never)
    return Query.boolean_query(clauses) if len(clauses) > 1 else clauses[0][1]


def with_credit(query: Query, credit: Sequence[Query]) -> Query:
    """Match as `query` does, and add the scores of the others."""
    # One at a time, each skips to the next match. Together they would be read whole, as a union.
    for other in credit:
        query = Query.boolean_query([(Occur.Must, query), (Occur.Should, other)])
    return query


def worth(query: Query, score: float) -> Query:
    """Give matches a fixed score. tantivy's BM25 would take in sessions that are out of scope."""
    return Query.const_score_query(query, on_grid(score))


def on_grid(score: float) -> float:
    """Round a score so that sums are exact, in whatever order the index adds them."""
    return math.ceil(score * _GRID) / _GRID


def holding(keyword: Keyword, fields: Iterable[str] = TEXT_FIELDS) -> Query:
    queries: list[Query] = []
    for field in fields:
        queries += (in_a_row(field, form) for form in keyword.forms)
        if keyword.prefix:  # a term is letters and digits, so it needs no escaping
            queries.append(Query.regex_query(SCHEMA, field, f"{keyword.prefix}.*"))
    return either(queries)
