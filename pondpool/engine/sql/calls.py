"""Find the messages that hold a call id, for joins of tool calls to their results."""

from collections.abc import Callable, Iterable

import apsw

Calls = Callable[[str | None], Iterable[tuple[str, int]]]
"""Gives each call id with its message's row id, in one session or, for None, in all."""


class CallIndex:
    """An index of call ids for one query. The catalog has them only inside compressed text.

    It is a database, not a dict, so that it is small and counts towards the query's memory limit.
    """

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._indexed: set[str | None] = set()
        self._db = apsw.Connection(":memory:")
        self._db.execute(
            "CREATE TABLE call (key, message, PRIMARY KEY (key, message)) WITHOUT ROWID"
        )

    def messages(self, session_id: str | None, call_id: str) -> list[int]:
        """List the messages that may hold a call id. Keys are hashes, so the caller checks."""
        if session_id not in self._indexed:
            rows = ((hash((session_id, call)), row) for call, row in self._calls(session_id))
            with self._db:
                self._db.executemany("INSERT OR IGNORE INTO call VALUES (?, ?)", rows)
            self._indexed.add(session_id)
        sql = "SELECT message FROM call WHERE key = ?"
        return [row for (row,) in self._db.execute(sql, (hash((session_id, call_id)),))]

    def close(self) -> None:
        self._db.close()
