"""Search: from a query and a scope to ranked, grouped hits.

tantivy finds the messages, but does not score them. Its BM25 draws on the whole index, so a score
would tell a caller about sessions outside its scope. Here every count, weight and correction is
taken inside the caller's subset, and tantivy only adds up the constants that it is given.

`searcher.Searcher` keeps the index open, and makes a `run.SearchRun` for each query:

    subset      The scope and the filters become a query that every later one is joined with.
    query       The text becomes keywords, phrases and exclusions; `typed_flags` settles dashes.
    plan        Each keyword is weighed by its rarity, or respelt (`spelling`) if it finds nothing.
    candidates  A bounded number of matches is fetched, led by the rarest words.
    ranking     Neighbours, meaning, dates and the stretch as a whole adjust the scores.
    selection   The best are chosen, and the answer's room is shared out among them.
    hits        They are grouped by stretch, and `snippets` cuts out the text to show.

The index holds no text and may lag behind the catalog. So hits are read from the catalog, which
checks their scope once more, and an answer from an index that lags says so.
"""

from pondpool.engine.search.searcher import Searcher

__all__ = ["Searcher"]
