"""A caller's own SQL, which pond runs over its whole store or not at all."""

import re
import time

import msgspec

from pondpool.backends.pond.connection import Connection, text_of
from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import one_line
from pondpool.contract.requests import SqlRequest
from pondpool.contract.rows import Cell, Relayed, Table
from pondpool.contract.scope import Condition, Scope

_COLUMNS = re.compile(r"\)\. Columns: (.*?)\.\nFetch via", re.DOTALL)


async def run_sql(pond: Connection, request: SqlRequest, scope: Scope) -> Relayed | Table:
    # Not even where every known session is in scope: a sync writes a session's owner last.
    if any(each != Condition() for each in scope.conditions):
        raise RecallError(
            "forbidden",
            f"pond cannot limit SQL to this scope ({scope.label}): behind a gateway it needs "
            'tools.sessions.visibility "all", with agentToAgent unrestricted and sources ["*"]; '
            "use pond_search instead",
        )
    if request.format != "text" and not request.may_export:
        raise RecallError(
            "forbidden",
            f'on pond, format="{request.format}" writes a file, which only the operator may; '
            'use format="text"',
        )
    try:
        if request.max_rows is None:
            return await _whole_table(pond, request)
        return await _as_pond_shows_it(pond, request, scope)
    except RecallError as error:
        if error.code == "timeout":
            raise request.timed_out() from error
        raise


async def _ask(pond: Connection, request: SqlRequest, form: str) -> tuple[str, str | None]:
    result = await pond.answered(
        "pond_sql",
        {"query": request.query, "format": form, "timeout_seconds": request.timeout_seconds},
    )
    links = (str(block.uri) for block in result.content if block.type == "resource_link")
    return text_of(result), next(links, None)


async def _as_pond_shows_it(pond: Connection, request: SqlRequest, scope: Scope) -> Relayed:
    text, link = await _ask(pond, request, request.format)
    if text.startswith("0 rows"):
        text = text.replace("\n", f" Scope: {one_line(scope.label)}.\n", 1)
    return Relayed(text, link)


async def _whole_table(pond: Connection, request: SqlRequest) -> Relayed | Table:
    """Only an export has every row, with its types."""
    if request.query.lstrip().lower().startswith("explain"):  # which pond will not export
        return Relayed(*await _ask(pond, request, "text"))
    started = time.monotonic()
    text, link = await _ask(pond, request, "ndjson")
    named = _COLUMNS.search(text)
    if link is None or named is None:
        return Relayed(text, link)
    records = msgspec.json.Decoder(dict[str, object]).decode_lines(await pond.read(link))
    columns = _column_names(named[1], {name for record in records for name in record})
    rows = tuple(tuple(_cell(record.get(name)) for name in columns) for record in records)
    return Table(columns, rows, len(rows), round(1000 * (time.monotonic() - started)))


def _column_names(listed: str, seen: set[str]) -> tuple[str, ...]:
    """A name can hold the separator, and a record omits its nulls: each source mends the other."""
    known = [re.escape(name) for name in sorted(seen, key=len, reverse=True)]
    return tuple(re.findall(f"({'|'.join([*known, '.+?'])})(?:, |\\Z)", listed, re.DOTALL))


def _cell(value: object) -> Cell:
    return value if isinstance(value, Cell) else msgspec.json.encode(value).decode()
