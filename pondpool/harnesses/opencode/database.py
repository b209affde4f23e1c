"""opencode's database. The tables that hold credentials are never read."""

from collections.abc import Iterator

from pondpool.harnesses.base import SourceError
from pondpool.harnesses.databases import Database, leniently, repaired
from pondpool.harnesses.values import Json, digest, name

_SECRETS = ("share_url",)
_RECENT_SESSIONS = 8
_RECENT_ROWS = 200
_CREATED = "iif(json_valid(data), json_extract(data, '$.time.created'), NULL)"


def database_sessions(database: Database, *, recent_only: bool) -> Iterator["StoredSession"]:
    database.require("session", "id")
    database.require("message", "id", "session_id", "data")
    database.require("part", "id", "message_id", "session_id", "data")
    tables = _Tables(database)
    among = _recent_sessions(database) if recent_only else None
    messages, parts = (tables.summary(table, "session_id", among) for table in ("message", "part"))
    columns = [column for column in database.columns("session") if column not in _SECRETS]
    for row in database.select("session", columns, among):
        if session_id := name(row["id"]):
            yield StoredSession(
                tables, row, digest(row, messages.get(session_id), parts.get(session_id))
            )


def _recent_sessions(database: Database) -> list[str]:
    """opencode changes rows in place, but only in sessions that it lately added to or touched."""
    touched = "time_updated" if "time_updated" in database.columns("session") else "rowid"
    latest = [
        f"SELECT id FROM session ORDER BY {touched} DESC LIMIT {_RECENT_SESSIONS}",
        f"SELECT session_id FROM message ORDER BY rowid DESC LIMIT {_RECENT_ROWS}",
        f"SELECT session_id FROM part ORDER BY rowid DESC LIMIT {_RECENT_ROWS}",
    ]
    return sorted(
        {found for sql in latest for (cell,) in database.query(sql) if (found := name(cell))}
    )


def check_nothing_is_missed(database: Database) -> None:
    """Newer releases have a second table for messages, which none is yet known to fill alone."""
    if {"session_id", "type"} <= set(database.columns("session_message")):
        [(missed,)] = database.query(
            "SELECT count(DISTINCT session_id) FROM session_message WHERE type = 'user' "
            "AND session_id NOT IN (SELECT session_id FROM message)"
        )
        if missed:
            raise SourceError(
                f"unknown database schema: {missed} session(s) have their messages only in the "
                "table session_message, and are NOT being archived. Upgrade pondpool"
            )


class _Tables:
    """The tables of messages and parts, with the columns that this release has."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.columns = {table: database.columns(table) for table in ("message", "part")}

    def summary(self, table: str, by: str, among: list[str] | None) -> dict[str, str]:
        """For each group of rows, a value that changes when any is added, changed or deleted."""
        updated = "time_updated" if "time_updated" in self.columns[table] else "0"
        where = "" if among is None else f"WHERE session_id IN ({', '.join('?' * len(among))})"
        rows = self.database.query(
            f"SELECT {leniently(by)}, count(*) || ' ' || total({updated} % 4294967296) "
            f"|| ' ' || total(octet_length(data)) FROM {table} {where} GROUP BY {by}",
            *among or (),
        )
        return {repaired(key): value for key, value in rows}

    def rows(self, table: str, by: str, value: str) -> Iterator[Json]:
        columns = [column for column in self.columns[table] if column != "data"]
        for data, *cells in self.database.query(
            f"SELECT CAST(data AS BLOB), {', '.join(map(leniently, columns))} FROM {table} "
            f"WHERE {by} = ? ORDER BY id",
            value,
        ):
            yield dict(zip(columns, map(repaired, cells), strict=True), data=data or b"")


class StoredSession:
    """A `Session` in opencode's database."""

    def __init__(self, tables: _Tables, row: Json, stamp: str) -> None:
        self._tables = tables
        self.row = row
        self.stamp = stamp

    def versions(self) -> dict[str, str]:
        tables, session_id = self._tables, self.row["id"]
        messages = tables.summary("message", "id", [session_id])
        parts = tables.summary("part", "message_id", [session_id])
        column = "time_created" if "time_created" in tables.columns["message"] else "0"
        ordered = tables.database.query(
            f"SELECT {leniently('id')} FROM message WHERE session_id = ? "
            f"ORDER BY coalesce({_CREATED}, {column}), id",
            session_id,
        )
        ids = filter(None, (name(repaired(cell)) for (cell,) in ordered))
        return {key: digest(messages.get(key), parts.get(key))[:8] for key in ids}

    def load(self, message_id: str) -> list[Json]:
        rows = self._tables.rows
        return [*rows("message", "id", message_id), *rows("part", "message_id", message_id)]
