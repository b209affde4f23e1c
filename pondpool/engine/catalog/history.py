"""Name each state of the catalog, so that what derives from one can tell if it was lost.

A catalog can lose commits: an earlier file is put back, or its log is damaged. It then gives the
same row ids to other messages, and counting cannot tell the two histories apart.
"""

import apsw

from pondpool.engine.archive.database import Database

Mark = tuple[int, int]
"""A commit's number, and a random token that no other history has under that number."""

NO_MARK: Mark = (0, 0)


def extend(catalog: Database) -> None:
    """Give the current transaction its mark."""
    catalog.db.execute("INSERT INTO history (token) VALUES (random())")


def latest(db: apsw.Connection) -> Mark:
    mark: Mark | None = db.execute("SELECT id, token FROM history ORDER BY id DESC LIMIT 1").get
    return mark or NO_MARK


def includes(db: apsw.Connection, mark: Mark) -> bool:
    return bool(db.execute("SELECT 1 FROM history WHERE id = ? AND token = ?", mark).get)
