"""Search: from a query and a reach to ranked, grouped hits."""

from pondpool.engine.search.searcher import Searcher

__all__ = ["Searcher"]
