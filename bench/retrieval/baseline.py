"""What there is to beat: SQLite's FTS5 with its own BM25, untuned, over the same messages."""

import re

import apsw

from pondpool.config import Config
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index.passages import passage, searched

_MESSAGES = """
    SELECT session_id, text_id, slot FROM message JOIN session ON session.id = message.session
    ORDER BY message.id
"""
_BEST = "SELECT session FROM text WHERE text MATCH ? ORDER BY rank LIMIT 200"


class PlainBm25:
    """Ranks sessions by their best message. Any word of a query may match."""

    def __init__(self, config: Config) -> None:
        self._db = apsw.Connection(":memory:")
        self._db.execute(
            "CREATE VIRTUAL TABLE text USING fts5(session UNINDEXED, body, tokenize=porter)"
        )
        catalog = Catalog(config)
        with catalog.snapshot(), self._db:
            for session, text_id, slot in catalog.db.execute(_MESSAGES):
                if body := "\n".join(map(passage, searched(catalog.parts(text_id, slot)))):
                    self._db.execute("INSERT INTO text VALUES (?, ?)", (session, body))
        catalog.close()

    def sessions(self, query: str) -> list[str]:
        words = " OR ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", query))
        return list(dict.fromkeys(session for (session,) in self._db.execute(_BEST, (words,))))
