"""opencode's database. The tables that hold credentials are never read."""

from collections.abc import Iterator

from pondpool.harnesses.databases import Database, leniently, repaired
from pondpool.harnesses.values import Json, digest, instant, name

_SECRETS = ("share_url",)
_RECENT_SESSIONS = 8
_RECENT_ROWS = 200
_CREATED = "iif(json_valid(data), json_extract(data, '$.time.created'), NULL)"
_VERSION_2 = "session_message"
_REQUIRED = {
    "message": ("id", "session_id", "data"),
    "part": ("id", "message_id", "session_id", "data"),
    _VERSION_2: ("id", "session_id", "type", "data"),
}


def database_sessions(database: Database, *, recent_only: bool) -> Iterator["StoredSession"]:
    """opencode 2 copies old sessions into tables of its own, and leaves the old tables in place."""
    tables = _Tables(database)
    among = tables.recent_sessions() if recent_only else None
    summaries = [tables.summary(table, "session_id", among) for table in tables.columns]
    rows: dict[str, Json] = {}
    upgraded = set()
    for table in tables.of_sessions:
        columns = [column for column in database.columns(table) if column not in _SECRETS]
        for row in database.select(table, columns, among):
            if not (session_id := name(row["id"])):
                continue
            if table == "session_v2":
                upgraded.add(session_id)
            if _updated(row) >= _updated(rows.get(session_id, {})):
                rows[session_id] = row
    for session_id, row in rows.items():
        stamp = digest(row, *(summary.get(session_id) for summary in summaries))
        yield StoredSession(tables, row, stamp, is_upgraded=session_id in upgraded)


def check_nothing_is_missed(database: Database) -> None:
    database.require_no_other_conversation(_REQUIRED)


def _updated(row: Json) -> int:
    return instant(row.get("time_updated")) or 0


class _Tables:
    """The tables of sessions, messages and parts that this release has, with their columns."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.of_sessions = [each for each in ("session", "session_v2") if database.columns(each)]
        for table in self.of_sessions or ["session"]:
            database.require(table, "id")
        present = [table for table in _REQUIRED if database.columns(table)]
        if present != [_VERSION_2]:
            present = ["message", "part", *set(present).intersection([_VERSION_2])]
        for table in present:
            database.require(table, *_REQUIRED[table])
        self.columns = {table: database.columns(table) for table in present}

    def recent_sessions(self) -> list[str]:
        """opencode changes rows in place, but only in sessions that it lately touched."""
        query = self.database.query
        latest = [
            f"SELECT session_id FROM {table} ORDER BY rowid DESC LIMIT {_RECENT_ROWS}"
            for table in self.columns
        ]
        for table in self.of_sessions:
            touched = "time_updated" if "time_updated" in self.database.columns(table) else "rowid"
            latest.append(
                f"SELECT id FROM {table} ORDER BY {touched} DESC LIMIT {_RECENT_SESSIONS}"
            )
        return sorted({found for sql in latest for (cell,) in query(sql) if (found := name(cell))})

    def message_ids(self, table: str, session_id: str) -> list[str]:
        """A session's messages in one table, in order."""
        columns = self.columns[table]
        created = f"coalesce({_CREATED}, {'time_created' if 'time_created' in columns else 0})"
        ordered = self.database.query(
            f"SELECT {leniently('id')} FROM {table} WHERE session_id = ? "
            f"ORDER BY {'seq' if 'seq' in columns else created}, id",
            session_id,
        )
        return [found for (cell,) in ordered if (found := name(repaired(cell)))]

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

    def __init__(self, tables: _Tables, row: Json, stamp: str, *, is_upgraded: bool) -> None:
        self._tables = tables
        self._is_upgraded = is_upgraded
        self.row = row
        self.stamp = stamp

    def versions(self) -> dict[str, str]:
        """Of a message in both forms the older is read, since the upgrade drops some of it."""
        tables, session_id = self._tables, self.row["id"]
        found = {}
        if "message" in tables.columns:
            messages = tables.summary("message", "id", [session_id])
            parts = tables.summary("part", "message_id", [session_id])
            for key in tables.message_ids("message", session_id):
                found[key] = digest(messages.get(key), parts.get(key))[:8]
        # Late releases of opencode 1 could write every message to both tables, under two ids.
        if _VERSION_2 in tables.columns and (self._is_upgraded or not found):
            messages = tables.summary(_VERSION_2, "id", [session_id])
            for key in tables.message_ids(_VERSION_2, session_id):
                found.setdefault(key, digest(messages.get(key))[:8])
        return found

    def load(self, message_id: str) -> list[Json]:
        tables = self._tables
        if "message" in tables.columns and (found := [*tables.rows("message", "id", message_id)]):
            return [*found, *tables.rows("part", "message_id", message_id)]
        return [*tables.rows(_VERSION_2, "id", message_id)] if _VERSION_2 in tables.columns else []
