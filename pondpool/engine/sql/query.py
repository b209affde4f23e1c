"""Run one statement, within its limits of time and memory."""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, cast

import apsw

from pondpool.contract.errors import RecallError
from pondpool.contract.requests import SqlRequest
from pondpool.contract.rows import Cell, Table
from pondpool.contract.scope import ANSWER_BYTES
from pondpool.engine.sql import functions
from pondpool.engine.sql.tables import TABLES, VisibleRows
from pondpool.engine.sql.virtual import VirtualTable

_COUNTING_SECONDS = 1
_STEPS_BETWEEN_CHECKS = 2000
_CELL_OVERHEAD = 64
_READING = {apsw.SQLITE_SELECT, apsw.SQLITE_READ, apsw.SQLITE_FUNCTION, apsw.SQLITE_RECURSIVE}
_PRIVATE = re.compile(r"sqlite_|pragma_|dbstat|bytecode|tables_used|carray|fts\d|rtree")
_NOT_FOR_QUERIES = re.compile(r"load_extension|fts\d|rtree|sqlite_(?!version)")
_NO_STATEMENT = re.compile(r"(?:[\s;]|--[^\n]*+|/\*(?s:.*?)(?:\*/|$))*+")
_ONLY_READING = (
    "only one read-only SELECT or WITH over sessions, messages, parts, files and commits can run"
)


def run(
    request: SqlRequest, rows: VisibleRows, memory_mib: int, is_cancelled: Callable[[], bool]
) -> Table:
    if request.format == "parquet":
        raise RecallError("invalid", "format must be text or ndjson on the built-in engine")
    started = time.monotonic()
    deadline = started + request.timeout_seconds
    with _as_recall_errors(request, memory_mib), closing(_connect(rows)) as db:
        db.set_progress_handler(
            lambda: time.monotonic() > deadline or is_cancelled(), _STEPS_BETWEEN_CHECKS
        )
        with _heap_limit(memory_mib):
            columns, cursor = _execute(db, request.query)
            kept, seen = _keep(cursor, request.max_rows, memory_mib)
            deadline = min(deadline, time.monotonic() + _COUNTING_SECONDS)
            rest, uncounted = _count(cursor) if seen > len(kept) else (0, False)
    elapsed_ms = round((time.monotonic() - started) * 1000)
    return Table(columns, tuple(kept), seen + rest, elapsed_ms, uncounted)


def _connect(rows: VisibleRows) -> apsw.Connection:
    db = apsw.Connection(":memory:")
    db.pragma("temp_store", "memory")  # a sort must neither fill the disk nor leave text on it
    functions.register(db)
    for table in TABLES:
        module = cast("apsw.VTModule", VirtualTable(table, rows))
        db.create_module(
            table.name, module, use_bestindex_object=True, eponymous_only=True, read_only=True
        )
        db.execute(f"SELECT 1 FROM pragma_table_info('{table.name}')").fetchall()  # connect it now
    _describe(db)
    db.execute("SELECT 1 FROM json_each('0'), json_tree('0')").fetchall()
    db.pragma("query_only", True)
    db.authorizer = _authorize
    return db


def _describe(db: apsw.Connection) -> None:
    db.execute(
        "ATTACH ':memory:' AS information_schema;"
        "CREATE TABLE information_schema.columns"
        " (table_schema, table_name, column_name, ordinal_position, data_type);"
        "CREATE VIEW information_schema.tables AS"
        " SELECT DISTINCT table_schema, table_name FROM columns"
    )
    db.executemany(
        "INSERT INTO information_schema.columns VALUES ('public', ?, ?, ?, ?)",
        [
            (table.name, column.name, place, column.type.split()[0])
            for table in TABLES
            for place, column in enumerate(table.columns)
            if "HIDDEN" not in column.type
        ],
    )


def _authorize(action: int, table: str | None, name: str | None, *_: object) -> int:
    refused = (
        action not in _READING
        or (action == apsw.SQLITE_READ and _PRIVATE.match((table or "").lower()))
        or (action == apsw.SQLITE_FUNCTION and _NOT_FOR_QUERIES.match((name or "").lower()))
    )
    return apsw.SQLITE_DENY if refused else apsw.SQLITE_OK


def _execute(db: apsw.Connection, query: str) -> tuple[tuple[str, ...], apsw.Cursor]:
    columns: list[str] = []

    def before_running(cursor: apsw.Cursor, statement: str, _: object) -> bool:
        if columns or _NO_STATEMENT.fullmatch(statement):
            return True
        is_alone = _NO_STATEMENT.fullmatch(query.partition(statement)[2])
        columns.extend(name for name, _ in cursor.get_description())
        return bool(is_alone and cursor.is_readonly and columns)

    if _NO_STATEMENT.fullmatch(query) or "\0" in query:
        raise RecallError("invalid", _ONLY_READING)
    cursor = db.cursor()
    cursor.exec_trace = before_running
    cursor.execute(query)
    return tuple(columns), cursor


def _keep(
    cursor: apsw.Cursor, max_rows: int | None, memory_mib: int
) -> tuple[list[tuple[Cell, ...]], int]:
    """Return the rows that an answer could show, and how many were read to find that out."""
    kept: list[tuple[Cell, ...]] = []
    size = 0
    for row in cursor:
        if max_rows is not None and (len(kept) == max_rows or size > 32 * ANSWER_BYTES):
            return kept, len(kept) + 1
        kept.append(tuple(map(_cell, row)))
        size += sum(
            _CELL_OVERHEAD + len(cell) if isinstance(cell, str) else 32 for cell in kept[-1]
        )
        if size > memory_mib << 20:
            raise MemoryError
    return kept, len(kept)


def _count(cursor: apsw.Cursor) -> tuple[int, bool]:
    """Count the rows that are left, and say whether time ran out before the last."""
    counted = 0
    try:
        for counted, _ in enumerate(cursor, 1):  # noqa: B007
            pass
    except apsw.InterruptError:
        return counted, True
    return counted, False


def _cell(value: Any) -> Cell:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, float) and math.isinf(value):
        return str(value)  # JSON has no infinity
    return cast("Cell", value)


@contextmanager
def _heap_limit(memory_mib: int) -> Iterator[None]:
    before = apsw.hard_heap_limit(memory_mib << 20)
    try:
        yield
    finally:
        apsw.hard_heap_limit(before)


@contextmanager
def _as_recall_errors(request: SqlRequest, memory_mib: int) -> Iterator[None]:
    try:
        yield
    except apsw.InterruptError:
        raise request.timed_out() from None
    except (MemoryError, apsw.NoMemError, apsw.TooBigError):
        raise RecallError(
            "invalid",
            f"the query needs more than its memory limit of {memory_mib} MiB; "
            "select less, or raise pool.sql_memory_mib",
        ) from None
    except (apsw.AuthError, apsw.ExecTraceAbort, apsw.ReadOnlyError):
        raise RecallError("invalid", _ONLY_READING) from None
    except apsw.BindingsError:
        raise RecallError(
            "invalid", "SQL error: write values into the query, not ? or :name"
        ) from None
    except (apsw.SQLError, apsw.MismatchError, apsw.RangeError, UnicodeDecodeError) as error:
        raise RecallError(
            "invalid", f"SQL error: {error}. The dialect is SQLite's; {_ONLY_READING}"
        ) from None
