"""What the archive and the catalog share as SQLite files."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw
from msgspec import Struct

from pondpool.contract.errors import RecallError

DAMAGE = (apsw.CorruptError, apsw.NotADBError)
_BUSY_MS = 20_000
_LEAST_FREE_BYTES = 1 << 20


class Damaged(Exception):
    """Stored bytes fail their checksum, or are missing."""


Migration = Callable[[apsw.Connection], object]


class Layout(Struct, frozen=True):
    """What kind of database a file is, and how to make one or bring it up to date."""

    name: str
    format: int
    application_id: int
    schema: Path
    cache_kib: int
    migrations: Mapping[int, Migration] = {}
    """Each turns the format of its key into the next. A cache has none: it is built anew."""


class Database:
    """A connection that knows when its file has been deleted or replaced."""

    def __init__(self, path: Path, layout: Layout, *, writable: bool = False) -> None:
        self.path = path
        self._layout = layout
        if writable and not path.exists():
            remove(path)  # readers of a deleted file may still be using its log
            path.touch(0o600)
        self._inode = inode(path)
        self.db = _connect(path, writable=writable)
        try:
            if writable:
                self._prepare()
        except BaseException:
            self.db.close()
            raise

    @property
    def is_stale(self) -> bool:
        return inode(self.path) != self._inode

    @property
    def disk_bytes(self) -> int:
        return int(self.value("PRAGMA page_count") * self.value("PRAGMA page_size"))

    def format(self) -> int:
        """0 while the file is still empty. A newer format is refused."""
        found: int = self.value("PRAGMA user_version")
        if found > self._layout.format:
            raise RecallError(
                "unavailable",
                f"{self.path} is from a newer pondpool (format {found}; this one knows"
                f" {self._layout.format}) and was left as it is; upgrade pondpool",
            )
        return found

    def value(self, sql: str, *bindings: Any) -> Any:
        """The first column of the only row, or None."""
        rows = self.rows(sql, *bindings)
        return rows[0][0] if rows else None

    def rows(self, sql: str, *bindings: Any) -> list[Any]:
        return self.db.execute(sql, bindings).fetchall()

    def meta(self, name: str) -> Any:
        return self.value("SELECT value FROM meta WHERE name = ?", name)

    def set_meta(self, name: str, value: str | int) -> None:
        self.db.execute("REPLACE INTO meta VALUES (?, ?)", (name, value))

    def empty_log(self, *, patience_ms: int = 0) -> bool:
        """Fold the write-ahead log into the file and truncate it. False if a reader is in it."""
        self.db.set_busy_timeout(patience_ms)
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.db.set_busy_timeout(_BUSY_MS)

    def shrink(self) -> None:
        """Rewrite the file without its free pages, if the disk has room for that."""
        self.db.execute("PRAGMA temp_store = FILE")
        with suppress(apsw.FullError):
            self.db.execute("VACUUM")
        self.db.execute("PRAGMA temp_store = MEMORY")

    def close(self) -> None:
        self.db.close()

    def _prepare(self) -> None:
        layout = self._layout
        is_new = not self.format() and not self.value("SELECT count(*) FROM sqlite_schema")
        if not is_new and self.value("PRAGMA application_id") != layout.application_id:
            raise apsw.NotADBError(f"it is not a pondpool {layout.name}")
        self.db.execute(
            # Erasure depends on secure_delete having been on for every write there ever was.
            "PRAGMA secure_delete = ON; PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY;"
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            f"PRAGMA cache_size = -{layout.cache_kib}; PRAGMA journal_size_limit = 1048576"
        ).fetchall()
        if is_new:
            self.db.execute(
                f"BEGIN; {layout.schema.read_text()}; PRAGMA user_version = {layout.format};"
                f"PRAGMA application_id = {layout.application_id};"
                "INSERT INTO meta VALUES ('identity', lower(hex(randomblob(16)))); COMMIT"
            )
        while self.format() in layout.migrations:
            self._migrate()

    def _migrate(self) -> None:
        """Take one step. It commits together with its number, so a kill loses all or nothing."""
        self.db.execute("BEGIN IMMEDIATE")
        found = self.format()  # again: another process may have taken the step while we waited
        if step := self._layout.migrations.get(found):
            step(self.db)
            self.db.pragma("user_version", found + 1)
        self.db.execute("COMMIT")


def inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None


def remove(path: Path) -> None:
    """Delete a database. The file goes first, so that its log is never applied to another."""
    for suffix in ("", "-wal", "-shm", "-journal"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def clear(path: Path) -> None:
    """Empty a database, even a damaged one. In place if possible: readers may be opening it."""
    try:
        with closing(_connect(path, writable=True)) as db:
            with suppress(*DAMAGE):
                db.pragma("table_list")  # or it would not stay in WAL mode
            db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
            db.execute("VACUUM")
    except (*DAMAGE, apsw.CantOpenError, apsw.BusyError):
        remove(path)


def unreadable(path: Path, error: apsw.Error) -> RecallError:
    """Even to read, SQLite makes a small file beside the database, which a full disk refuses."""
    if shutil.disk_usage(path.parent).free < _LEAST_FREE_BYTES:
        fix = "its disk is full, and reading needs a little room; free some"
    else:
        fix = "check its permissions"
    return RecallError("unavailable", f"cannot read {path} ({error}); {fix}")


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure of storage into an error that names the cause and the fix."""
    try:
        yield
    except (*DAMAGE, Damaged, apsw.SQLError) as error:
        raise RecallError(
            "unavailable", f"the data in {folder} is damaged ({error}); run `pondpool verify`"
        ) from error
    except apsw.BusyError as error:
        raise RecallError(
            "unavailable", f"another program has locked a database in {folder}; close it"
        ) from error
    except (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.CantOpenError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise RecallError(
            "unavailable",
            f"cannot write in {folder} ({cause}); nothing is lost: make sure that the folder is"
            " writable and that its disk has room, then run `pondpool sync`",
        ) from error


def _connect(path: Path, *, writable: bool) -> apsw.Connection:
    access = apsw.SQLITE_OPEN_READWRITE if writable else apsw.SQLITE_OPEN_READONLY
    # Where no log exists and none can be made, SQLite reads only on a promise of no writers.
    is_frozen = not (
        writable or os.access(path.parent, os.W_OK) or path.with_name(f"{path.name}-wal").exists()
    )
    uri = path.absolute().as_uri() + ("?immutable=1" if is_frozen else "")
    db = apsw.Connection(uri, flags=access | apsw.SQLITE_OPEN_URI)
    db.set_busy_timeout(_BUSY_MS)
    return db
