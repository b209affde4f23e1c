"""Open an atom database, and remember where each one is, so that `forget` finds them all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.files import private_folder

_FORMAT = 1
_COLUMNS = {"id", "session", "text", "score", "created"}


def configured_path(config: Config) -> Path:
    return config.atoms.db_path or config.places.data / "atoms.db"


def known_paths(config: Config) -> list[Path]:
    """List the stores on disk. A gateway's `dbPath` is known only from the record of paths."""
    paths = dict.fromkeys([configured_path(config), *_recorded(config)])
    return [path for path in paths if path.is_file()]


def connect(config: Config, path: Path) -> apsw.Connection:
    if not path.exists():
        private_folder(path.parent)
        path.touch(mode=0o600)
    db = apsw.Connection(str(path))
    try:
        db.set_busy_timeout(30_000)
        db.execute("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
        if not _is_ours(db):
            _adopt(db, path)
        if db.execute("SELECT format FROM pondpool_state").get > _FORMAT:
            raise RecallError("unavailable", f"{path} was written by a newer pondpool; upgrade")
        if db.pragma("journal_mode") == "wal":
            db.pragma("synchronous", "normal")
        if path not in _recorded(config):
            private_folder(config.places.data)
            _record(config).touch(0o600)
            with _record(config).open("ab") as record:
                record.write(bytes(path) + b"\0")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: apsw.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    db.execute(f"BEGIN {kind}")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (apsw.Error, OSError) as error:
        problem = f"cannot use the atom store {path}: {error}; check atoms.db_path and the disk"
        raise RecallError("unavailable", problem) from None


def _is_ours(db: apsw.Connection) -> bool:
    return db.table_exists("main", "pondpool_state")


def _adopt(db: apsw.Connection, path: Path) -> None:
    """Add our tables beside `atoms`, whose rows stay as they are."""
    if not db.execute("SELECT count(*) FROM sqlite_schema").get:
        db.pragma("journal_mode", "wal")
    with transaction(db):
        if _is_ours(db):
            return
        columns = {name for (name,) in db.execute("SELECT name FROM pragma_table_info('atoms')")}
        if db.execute("SELECT count(*) FROM sqlite_schema").get and not columns >= _COLUMNS:
            problem = f"{path} is some other database, without an atoms table; check atoms.db_path"
            raise RecallError("invalid", problem)
        db.execute(Path(__file__).with_name("schema.sql").read_text())
        db.execute("INSERT INTO pondpool_state VALUES (?, NULL)", (_FORMAT,))
        if not db.execute(
            "SELECT count(*) FROM pragma_index_list('atoms') AS list, pragma_index_info(list.name) "
            "AS info WHERE info.name = 'session'"
        ).get:
            db.execute("CREATE INDEX idx_atoms_session ON atoms (session)")


def _record(config: Config) -> Path:
    return config.places.data / "atoms.paths"


def _recorded(config: Config) -> list[Path]:
    try:
        paths = _record(config).read_bytes().split(b"\0")
    except FileNotFoundError:
        return []
    return [Path(os.fsdecode(path)) for path in paths if path]
