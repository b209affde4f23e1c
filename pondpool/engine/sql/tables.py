"""The public tables: their columns, and where their rows come from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from pondpool.contract.errors import RecallError
from pondpool.contract.rows import Part, speech
from pondpool.contract.times import as_iso
from pondpool.engine.catalog.reader import Catalog, id_key, text_key
from pondpool.engine.usage.prices import Prices, Tokens, cost_of

Row = Sequence[Any]
"""The session's row id, a message's text id and slot, the stored columns in use, and extras."""

Search = Callable[[str, bool], Iterable[tuple[int, float]]]


class Column(msgspec.Struct, frozen=True):
    """A column of a public table, and how its value is found."""

    name: str
    type: str = "TEXT"
    stored: str | None = None
    """Its expression over the catalog's `session s`, `message m`, `part p` and `file f`."""
    shown: Callable[["VisibleRows", Row, Any], Any] | None = None
    """A function that works the value out from the row and `stored`, when a query reads it."""
    cost: float | None = None
    """How many rows `column = ?` leaves, roughly. Set only where it is worth passing on."""
    key: tuple[str, Callable[[str], int]] | None = None
    """The indexed hash to look it up by, and the function that makes one."""
    is_flag: bool = False
    """A query that reads it most likely keeps only the rows where it is true."""

    def condition(self, value: Any) -> tuple[str | None, Any]:
        """Give an expression over the catalog, and what it equals where this column is `value`."""
        if self.key is None:
            return self.stored, value
        expression, key_of = self.key
        return expression, key_of(str(value))


class PublicTable(msgspec.Struct, frozen=True):
    """A table that queries can name. `source` is its FROM clause over the catalog."""

    name: str
    source: str
    columns: tuple[Column, ...]


class VisibleRows:
    """The rows of the public tables that one caller may see."""

    def __init__(
        self, catalog: Catalog, visible: frozenset[int] | None, search: Search, prices: Prices
    ) -> None:
        self.prices = prices
        self._catalog = catalog
        self._visible = visible
        self._search = search

    def scan(
        self, table: PublicTable, used: Sequence[str], equal: Mapping[str, Any]
    ) -> Iterator[Row]:
        """Yield rows with the stored columns in `used`. `equal` is a hint that SQLite checks."""
        return self._matches(used, equal) if table is FTS else self._select(table, used, equal)

    def parts_of(self, row: Row) -> tuple[Part, ...]:
        return self._catalog.parts(row[1], row[2])

    def sees_parent(self, row: Row) -> bool:
        if self._visible is None:
            return True
        parents = self._catalog.db.execute(
            "SELECT id FROM session"
            " WHERE session_id = (SELECT parent_session_id FROM session WHERE id = ?)",
            (row[0],),
        )
        return any(parent in self._visible for (parent,) in parents)

    def options_of(self, row: Row, options: str) -> str:
        """Hide a session's options if its parent is out of scope, since they can name it."""
        return options if self._visible is None or self.sees_parent(row) else "{}"

    def _select(
        self,
        table: PublicTable,
        used: Sequence[str],
        equal: Mapping[str, Any],
        message: int | None = None,
    ) -> Iterator[Row]:
        if "session_id" in equal:  # given a project too, the catalog would go through all of that
            equal = {name: value for name, value in equal.items() if name != "project"}
        conditions = dict(
            column.condition(equal[column.name]) for column in table.columns if column.name in equal
        )
        if message is not None:
            conditions["m.id"] = message
        place = "0, 0" if table is SESSIONS else "m.text_id, m.slot"
        where = " AND ".join(f"{expression} = ?" for expression in conditions) or "true"
        rows = self._catalog.db.execute(
            f"SELECT {', '.join(('s.id', place, *used))} FROM {table.source} WHERE {where}",
            tuple(conditions.values()),
        )
        visible = self._visible
        return rows if visible is None else (row for row in rows if row[0] in visible)

    def _matches(self, used: Sequence[str], equal: Mapping[str, Any]) -> Iterator[Row]:
        if equal.get("_table") != "messages" or not isinstance(equal.get("_query"), str):
            raise RecallError("invalid", _FTS_USAGE)
        for message, score in self._search(*_fts_terms(equal["_query"])):
            for row in self._select(FTS, used, {}, message):
                yield (*row, score)


_FTS_USAGE = (
    """call it as fts('messages', '{"match":{"column":"search_text","terms":"a b"}}'), """
    """with "operator":"And" beside "terms" to need every word"""
)


class _Match(msgspec.Struct, forbid_unknown_fields=True):
    """The argument of pond's `fts()`."""

    terms: str
    column: str = "search_text"
    operator: str = "Or"


def _fts_terms(query: str) -> tuple[str, bool]:
    if not query.lstrip().startswith("{"):
        return query, False
    try:
        match = msgspec.json.decode(query, type=dict[str, _Match])["match"]
    except (msgspec.DecodeError, KeyError):
        raise RecallError("invalid", _FTS_USAGE) from None
    if match.column != "search_text" or match.operator.lower() not in ("and", "or"):
        raise RecallError("invalid", _FTS_USAGE)
    return match.terms, match.operator.lower() == "and"


def _time(alias: str, name: str) -> Column:
    return Column(name, "TEXT COLLATE instant", f"{alias}.{name}", lambda _, __, at: as_iso(at))


def _if_parent_is_seen(rows: VisibleRows, row: Row, value: str | None) -> str | None:
    return value if value and rows.sees_parent(row) else None


def _content(rows: VisibleRows, row: Row, role: str) -> str | None:
    return "\n".join(part.text for part in rows.parts_of(row)) if role == "system" else None


def _search_text(rows: VisibleRows, row: Row, _: None) -> str | None:
    parts = rows.parts_of(row)
    files = [part.text for part in parts if part.kind == "file"]
    return "\n".join(filter(None, [speech(parts), *files])) or None


def _estimate(rows: VisibleRows, row: Row, spend: str | None) -> float | None:
    if spend is None:
        return None
    model, time, role, *figures = msgspec.json.decode(spend)
    tariff = rows.prices.tariff(model, time)
    return cost_of(tariff, role, Tokens(*figures)) if tariff else None


def _variant_data(part: Part) -> str:
    data: dict[str, object] = {"call_id": part.call_id, "name": part.tool_name}
    match part.kind:
        case "tool_call":
            try:
                data["params"] = msgspec.json.decode(part.text, type=msgspec.Raw)
            except (msgspec.DecodeError, RecursionError):
                data["params"] = part.text
        case "tool_result":
            data |= {"is_failure": part.is_failure, "result": part.text}
        case "file":
            data = {"file_name": part.text}
        case _:
            data = {"text": part.text}
    return msgspec.json.encode(data).decode()


def _unpacked(name: str, value_of: Callable[[Part], object], **rest: Any) -> Column:
    """Make a column of `parts` that only the compressed text has."""
    return Column(
        name, "TEXT", "p.ordinal", lambda rows, row, at: value_of(rows.parts_of(row)[at]), **rest
    )


def _plain(alias: str, kind: str, *names: str) -> list[Column]:
    return [Column(name, kind, f"{alias}.{name}") for name in names]


_IS_HOSTS_TEXT = "p.kind IN ('injected', 'summary')"
_MESSAGES_OF_SESSIONS = "message m JOIN session s ON s.id = m.session"
_SESSION_ID = Column("session_id", stored="s.session_id", cost=200)
_MESSAGE_ID = Column("message_id", stored="m.message_id", cost=2, key=("m.id_key", id_key))
_SOURCE = Column("source_agent", stored="s.source_agent", cost=300_000)
_PROJECT = Column("project", stored="s.project", cost=100_000)
_UNRECORDED_SPEND = """iif(m.input_tokens IS NULL OR m.cost_usd > 0, NULL, json_array(
    m.model, m.timestamp, m.role, m.input_tokens, m.output_tokens, m.cache_read_tokens,
    m.cache_write_tokens, coalesce(m.cache_write_1h_tokens, 0)))"""
_NO_OPTIONS = Column("options", stored="'{}'")

SESSIONS = PublicTable(
    "sessions",
    "session s",
    (
        Column("session_id", stored="s.session_id", cost=1),
        Column("parent_session_id", stored="s.parent_session_id", shown=_if_parent_is_seen, cost=5),
        Column("parent_message_id", stored="s.parent_message_id", shown=_if_parent_is_seen),
        *_plain("s", "TEXT", "source_agent"),
        _time("s", "created_at"),
        *_plain("s", "TEXT", "project"),
        Column("options", stored="s.options", shown=VisibleRows.options_of),
        _time("s", "updated_at"),
        *_plain("s", "TEXT", "title", "cwd", "repo", "branch"),
        *_plain("s", "INTEGER", "deleted"),
        *_plain("s", "TEXT", "machine"),
    ),
)

MESSAGES = PublicTable(
    "messages",
    _MESSAGES_OF_SESSIONS,
    (
        _SESSION_ID,
        _MESSAGE_ID,
        _time("m", "timestamp"),
        Column("role", stored="m.role", cost=400_000),
        _SOURCE,
        _PROJECT,
        Column("content", stored="m.role", shown=_content),
        Column("search_text", shown=_search_text),
        Column("embedding_model", stored="NULL"),
        _NO_OPTIONS,
        *_plain("m", "INTEGER", "position", "stretch", "rewound"),
        *_plain("m", "TEXT", "sender", "model", "branch"),
        *_plain("m", "INTEGER", "input_tokens", "output_tokens"),
        *_plain("m", "INTEGER", "cache_read_tokens", "cache_write_tokens"),
        *_plain("m", "REAL", "cost_usd"),
        Column("estimated_cost_usd", "REAL", _UNRECORDED_SPEND, _estimate),
    ),
)

PARTS = PublicTable(
    "parts",
    "part p JOIN message m ON m.id = p.message AND m.session = p.session"
    " JOIN session s ON s.id = p.session",
    (
        _SESSION_ID,
        _MESSAGE_ID,
        Column("id", stored="format('%s:%04d', m.message_id, p.ordinal)"),
        *_plain("p", "INTEGER", "ordinal"),
        Column("type", stored=f"iif({_IS_HOSTS_TEXT}, 'text', p.kind)", cost=400_000),
        Column("provenance", stored=f"iif({_IS_HOSTS_TEXT}, 'injected', 'conversational')"),
        Column("tool_name", stored="p.tool_name", cost=200_000),
        _unpacked("call_id", lambda part: part.call_id, cost=2, key=("p.call_key", text_key)),
        Column("is_failure", "INTEGER", "p.is_failure", cost=20_000, is_flag=True),
        _unpacked("variant_data", _variant_data),
        _NO_OPTIONS,
    ),
)

FILES = PublicTable(
    "files",
    "file f JOIN message m ON m.id = f.message JOIN session s ON s.id = m.session",
    (_SESSION_ID, _MESSAGE_ID, *_plain("f", "TEXT", "path", "action")),
)

COMMITS = PublicTable(
    "commits",
    "message m JOIN json_each(m.commits) c ON m.commits IS NOT NULL"
    " JOIN session s ON s.id = m.session",
    (
        _SESSION_ID,
        _MESSAGE_ID,
        _time("m", "timestamp"),
        Column("sha", stored="c.value ->> 0"),
        Column("branch", stored="c.value ->> 1"),
        Column("subject", stored="c.value ->> 2"),
    ),
)

FTS = PublicTable(
    "fts",
    _MESSAGES_OF_SESSIONS,
    (
        *(msgspec.structs.replace(column, cost=None) for column in MESSAGES.columns),
        Column("_score", "REAL", shown=lambda rows, row, _: row[-1]),
        Column("_table", "TEXT HIDDEN", cost=1000),
        Column("_query", "TEXT HIDDEN", cost=1000),
    ),
)

TABLES = (SESSIONS, MESSAGES, PARTS, FILES, COMMITS, FTS)
