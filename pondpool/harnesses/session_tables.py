"""Read a database that has a table of sessions, and tables whose rows each belong to one."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from pondpool.harnesses import snapshots
from pondpool.harnesses.base import RowStream
from pondpool.harnesses.databases import Database, leniently, repaired
from pondpool.harnesses.events import Facts
from pondpool.harnesses.values import Json, digest, name

Load = Callable[[Database, Json], Iterable[snapshots.Keyed]]


def table_streams(
    database: Database,
    columns: Iterable[str],
    messages: str,
    facts: Callable[[Json], Facts],
    load: Load,
) -> Iterator[RowStream]:
    """Give a stream for each session. Only `columns` are read, since others may hold keys.

    A session counts as changed when its row does, or when it gains or loses a message.
    """
    sql = f"SELECT {leniently('session_id')}, count(*), max(rowid) FROM {messages}"
    sql += " GROUP BY session_id"
    sizes = {repaired(session): size for session, *size in database.query(sql)}
    for row in database.select("sessions", columns):
        if session_id := name(row["id"]):
            stamp, read = digest(row, sizes.get(row["id"])), partial(load, database, row)
            yield snapshots.snapshot_stream(
                session_id, "database", facts(row), database.path, stamp, read
            )
    database.require_no_other_conversation([messages])


def rows_of(database: Database, table: str, session: Json, order: str = "rowid") -> list[Json]:
    """Give a session's rows in a table, if this release has that table."""
    columns = [column for column in database.columns(table) if column != "session_id"]
    if not columns:
        return []
    sql = f"SELECT {', '.join(map(leniently, columns))} FROM {table} WHERE session_id = ?"
    rows = database.query(f"{sql} ORDER BY {order}", session["id"])
    return [dict(zip(columns, map(repaired, row), strict=True)) for row in rows]
