"""Hold message rows in memory while one block is derived, and save them together."""

from collections.abc import Iterable

import apsw
from msgspec import Struct
from msgspec.structs import astuple

from pondpool.contract.rows import Part
from pondpool.engine.catalog.reader import as_list, text_key


class BufferedMessage(Struct, gc=False):
    """A row of the `message` table, with every column in the table's order."""

    id: int
    session: int
    position: int
    turn: int | None
    message_id: str
    timestamp: int
    role: str
    stretch: int
    sender: str | None
    rewound: int = 0
    approved: int | None = None
    copy_of: int | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    text_id: int = 0
    slot: int = 0
    id_key: int = 0
    branch: str | None = None
    cache_write_1h_tokens: int | None = None
    commits: str | None = None


_VALUES = f"INTO message VALUES ({', '.join('?' * len(BufferedMessage.__struct_fields__))})"


def next_id(db: apsw.Connection, table: str) -> int:
    return (db.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).get or 0) + 1


class MessageBuffer:
    """The message rows that one block touches. Saving them together is several times faster."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._first_new = self._next = next_id(db, "message")
        self._held: dict[int, BufferedMessage] = {}
        self._changed: set[int] = set()
        self._retired: dict[int, int | None] = {}
        """Each retired row id, with the id of its replacement or None."""
        self._renewed: list[tuple[int, int]] = []
        """Each new row id with the one that it replaces, in order."""
        self._files: dict[int, set[tuple[str, str]]] = {}
        self._parts: list[tuple[int, int, int, str, str | None, int | None, bool | None]] = []

    def take_id(self) -> int:
        self._next += 1
        return self._next - 1

    def select(self, rest: str, *bindings: str | int) -> list[BufferedMessage]:
        """Load saved rows. `rest` is the SQL that follows `SELECT m.* FROM`."""
        found = self._db.execute(f"SELECT m.* FROM {rest}", bindings)
        return [
            self._held.setdefault(row[0], BufferedMessage(*row))
            for row in found
            if row[0] not in self._retired
        ]

    def named(self, keys: list[int], session: int | None = None) -> list[BufferedMessage]:
        """Load the saved messages with these id keys, from one session or from any."""
        sql = "json_each(?) j CROSS JOIN message m ON m.id_key = j.value"
        if session is None:
            return self.select(sql, as_list(keys)) if keys else []
        return self.select(f"{sql} AND m.session = ?", as_list(keys), session) if keys else []

    def span(self, session: int, start: int, end: int) -> list[BufferedMessage]:
        """List a session's messages from position `start` and before `end`, in order."""
        self.select(
            "message m WHERE session = ? AND position >= ? AND position < ?", session, start, end
        )
        found = (r for r in self._held.values() if r.session == session)
        return sorted((r for r in found if start <= r.position < end), key=lambda r: r.position)

    def get(self, row_id: int) -> BufferedMessage | None:
        if row := self._held.get(row_id):
            return row
        if row_id in self._retired:
            heir = self._retired[row_id]
            return self.get(heir) if heir else None
        return next(iter(self.select("message m WHERE id = ?", row_id)), None)

    def put(self, row: BufferedMessage) -> None:
        self._held[row.id] = row
        self._changed.add(row.id)

    def list_parts(self, row: BufferedMessage, parts: Iterable[Part]) -> None:
        for ordinal, part in enumerate(parts):
            key = None if part.call_id is None else text_key(part.call_id)
            failed = part.is_failure if part.kind == "tool_result" else None
            self._parts.append(
                (row.id, ordinal, row.session, part.kind, part.tool_name, key, failed)
            )

    def files(self, row: BufferedMessage) -> set[tuple[str, str]]:
        """Return the paths and actions of a message, as a set that the caller may change."""
        if row.id not in self._files:
            sql = "SELECT path, action FROM file WHERE message = ?"
            is_saved = row.id < self._first_new
            self._files[row.id] = set(self._db.execute(sql, (row.id,)) if is_saved else ())
        return self._files[row.id]

    def retire(self, row: BufferedMessage, heir: int | None = None) -> None:
        self._retired[row.id] = heir
        self._changed.discard(row.id)
        del self._held[row.id]
        self._files[row.id] = set()

    def renew(self, row: BufferedMessage, *, keep_references: bool) -> None:
        """Give a row a new id, so that the index reads again what is about to change in it."""
        files, new = self.files(row), self.take_id()
        self.retire(row, new if keep_references else None)
        self._renewed.append((new, row.id))
        row.id = new
        self._files[new] = files
        self.put(row)

    def save(self) -> None:
        db = self._db
        changed = [astuple(self._held[row_id]) for row_id in sorted(self._changed)]
        # OR FAIL spares SQLite a journal for each statement, which would more than double the cost.
        db.executemany(f"INSERT OR FAIL {_VALUES}", [r for r in changed if r[0] >= self._first_new])
        db.executemany(f"REPLACE {_VALUES}", [r for r in changed if r[0] < self._first_new])
        for row_id in (row_id for row_id in self._files if row_id < self._first_new):
            db.execute("DELETE FROM file WHERE message = ?", (row_id,))
        uses = [(row_id, *use) for row_id, uses in self._files.items() for use in uses]
        db.executemany("INSERT OR FAIL INTO file VALUES (?, ?, ?)", uses)
        db.executemany("INSERT OR FAIL INTO part VALUES (?, ?, ?, ?, ?, ?, ?)", self._parts)
        db.executemany("UPDATE part SET message = ? WHERE message = ?", self._renewed)
        for row_id, heir in self._retired.items():
            db.execute(
                "DELETE FROM message WHERE id = ?; DELETE FROM part WHERE message = ?;"
                "INSERT INTO retired (message) VALUES (?)",
                (row_id,) * 3,
            )
            for table in ("original", "response") if heir else ():
                db.execute(f"UPDATE {table} SET message = ? WHERE message = ?", (heir, row_id))
