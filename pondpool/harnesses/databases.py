"""Read another program's SQLite database, changing nothing in it or beside it."""

import re
import time
from base64 import b64encode
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import apsw
import msgspec

from pondpool.harnesses.base import SourceError
from pondpool.harnesses.discovery import stamp
from pondpool.harnesses.json_parser import UNREADABLE
from pondpool.harnesses.values import Json

SIDE_FILES = ("", "-wal", "-shm", "-journal")

_NAMED_FOR_TALK = r"(?i)(?:^|_)(?:message|part|turn|transcript|conversation|chat)s?(?:_|$)"
_OWNER_COLUMNS = frozenset(("session_id", "thread_id", "conversation_id", "chat_id", "message_id"))
_TEXT_COLUMNS = frozenset(
    ("data", "content", "content_json", "text", "body", "event_json", "payload")
)


def database_stamp(path: Path) -> str:
    """A commit shows in the log first, and counts once the log's index says so."""
    return f"{stamp(path)} {stamp(f'{path}-wal')} {_first_bytes(Path(f'{path}-shm'), 24).hex()}"


def _first_bytes(path: Path, size: int) -> bytes:
    try:
        with path.open("rb", buffering=0) as file:
            return file.read(size)
    except OSError:
        return b""


class Database:
    """One snapshot. Every failure is a `SourceError`."""

    def __init__(self, path: Path, connection: apsw.Connection, unlocked_at: str | None) -> None:
        self.path = path
        self._connection = connection
        self._unlocked_at = unlocked_at

    def query(self, sql: str, *bindings: Any) -> Iterator[tuple[Any, ...]]:
        try:
            yield from self._connection.execute(sql, bindings)
        except (apsw.Error, UnicodeDecodeError) as error:
            raise _unreadable(error) from error
        if self._unlocked_at not in (None, stamp(self.path)):
            raise SourceError(
                "the database changed while it was read; the next sync reads it again"
            )

    def columns(self, table: str) -> list[str]:
        """Empty if there is no such table."""
        return [row[0] for row in self.query("SELECT name FROM pragma_table_info(?)", table)]

    def select(self, table: str, wanted: Iterable[str], ids: list[str] | None = None) -> list[Json]:
        """All rows, or those with `ids`. Columns that this release lacks are left out."""
        present = self.columns(table)
        columns = [column for column in wanted if column in present]
        if not columns:
            return []
        where = "" if ids is None else f"WHERE id IN ({', '.join('?' * len(ids))})"
        rows = self.query(
            f"SELECT {', '.join(map(leniently, columns))} FROM {table} {where}", *ids or ()
        )
        return [dict(zip(columns, map(repaired, row), strict=True)) for row in rows]

    def require(self, table: str, *columns: str) -> None:
        if missing := sorted(set(columns) - set(self.columns(table))):
            [(version,)] = self.query("PRAGMA user_version")
            raise SourceError(
                f"unknown database schema (version {version}): there is no {table}.{missing[0]}, "
                "so its sessions are NOT being archived. Upgrade pondpool"
            )

    def require_no_other_conversation(self, known: Container[str]) -> None:
        """Raise if another table has rows that look like messages. They are counted, not read."""
        missed = []
        sql = "SELECT name FROM pragma_table_list WHERE type = 'table' ORDER BY name"
        for (table,) in list(self.query(sql)):
            if table in known or not (table.isidentifier() and re.search(_NAMED_FOR_TALK, table)):
                continue
            columns = set(self.columns(table))
            if columns & _OWNER_COLUMNS and columns & _TEXT_COLUMNS:
                [(rows,)] = self.query(f'SELECT count(*) FROM "{table}"')
                missed += [f"{rows:,} row(s) of the table {table}"] if rows else []
        if missed:
            raise SourceError(
                f"unknown database schema: {' and '.join(missed)} look like conversation, "
                "and are NOT being archived. Upgrade pondpool"
            )


def leniently(column: str) -> str:
    """SQL that gives text as bytes, since one odd byte in it would fail the whole query."""
    quoted = '"{}"'.format(column.replace('"', '""'))
    return f"iif(typeof({quoted}) = 'text', CAST({quoted} AS BLOB), {quoted})"


def repaired(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    path.open("rb").close()  # the system's reason for a refusal is clearer than SQLite's
    with ExitStack() as cleanup:
        try:
            try:
                database = _begin(path, cleanup)
            except (apsw.CantOpenError, apsw.ReadOnlyError):
                cleanup.close()
                time.sleep(0.05)  # its owner was just then making or removing the side files
                database = _begin(path, cleanup)
        except apsw.Error as error:
            raise _unreadable(error) from error
        yield database


def _begin(path: Path, cleanup: ExitStack) -> Database:
    options = _options(path)
    unlocked_at = stamp(path) if options in ("immutable=1", "vfs=unix-none") else None
    connection = apsw.Connection(
        f"{path.absolute().as_uri()}?mode=ro&{options}",
        flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI,
    )
    cleanup.callback(connection.close, force=True)
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    connection.set_busy_timeout(2000)
    if options == "vfs=unix-none":
        connection.pragma("locking_mode", "exclusive")  # keeps the log's index in memory
    connection.execute("BEGIN; SELECT count(*) FROM sqlite_schema").fetchall()
    return Database(path, connection, unlocked_at)


def _options(path: Path) -> str:
    """Even a read-only connection makes `-wal` and `-shm` files, unless it is told how not to."""
    path = path.resolve()
    if not stamp(f"{path}-wal"):
        at_rest_in_wal_mode = _first_bytes(path, 19)[18:] == b"\2"
        return "immutable=1" if at_rest_in_wal_mode else ""
    return "readonly_shm=1" if stamp(f"{path}-shm") else "vfs=unix-none"


def _unreadable(error: Exception) -> SourceError:
    return SourceError(
        f"cannot read the database ({error}). If this lasts, check it with the program that owns it"
    )


def unreadable_record(reason: str, data: bytes) -> bytes:
    return msgspec.json.encode(
        {"type": UNREADABLE, "reason": reason, "base64": b64encode(data).decode()}
    )
