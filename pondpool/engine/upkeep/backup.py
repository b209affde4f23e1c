"""Copy the archive as it stands at one moment, while others go on writing."""

import os
from contextlib import closing, suppress
from pathlib import Path

import apsw
from msgspec import Struct

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive.database import explained, remove
from pondpool.engine.archive.store import Archive, printable


class Backup(Struct, frozen=True):
    file: str
    bytes: int
    sessions: int


def backup(config: Config, target: Path) -> Backup:
    target = target.absolute()
    if os.path.lexists(target):
        raise RecallError("invalid", f"{printable(target)} exists; give a new file's name")
    with explained(config.places.data):
        archive = Archive.existing(config.places.archive)
        if archive is None:
            raise RecallError("not_found", "nothing is archived yet; run `pondpool sync`")
        with closing(archive):
            sessions = _copy(archive, target)
    with suppress(OSError):  # a read-only archive is all the more worth a backup
        log = os.open(backup_log(config), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(log, "wb") as file:
            file.write(target.as_uri().encode() + b"\n")
    return Backup(printable(target), target.stat().st_size, sessions)


def backup_log(config: Config) -> Path:
    """Names each backup, so that `forget` can. Its mtime is that of the last."""
    return config.places.data / "backups.txt"


def known_backups(config: Config) -> list[Path]:
    from urllib.parse import unquote_to_bytes

    log = backup_log(config)
    lines = dict.fromkeys(log.read_bytes().split() if log.exists() else ())
    return [Path(os.fsdecode(unquote_to_bytes(line.removeprefix(b"file://")))) for line in lines]


def _copy(archive: Archive, target: Path) -> int:
    draft = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        draft.touch(0o600, exist_ok=False)
        archive.db.execute("VACUUM INTO ?", (draft.as_uri(),))
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
        with closing(apsw.Connection(draft.as_uri(), flags)) as copy:
            # Once it is put back, no catalog of a later state may pass for its own.
            copy.execute(
                "PRAGMA synchronous = EXTRA;"
                "UPDATE meta SET value = lower(hex(randomblob(16))) WHERE name = 'identity'"
            )
            sessions: int = copy.execute("SELECT count(*) FROM session").get
        draft.rename(target)
        _flush(target.parent)
    except (OSError, apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
        cause = getattr(error, "strerror", None) or error
        message = f"cannot write {printable(target)}: {cause}; give a writable folder with room"
        raise RecallError("unavailable", message) from error
    finally:
        with suppress(OSError):
            remove(draft)
    return sessions


def _flush(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
