"""Copy the archive as it stands at one moment, while others go on writing."""

import os
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

import apsw
from msgspec import Struct

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.erasures import require_applied
from pondpool.engine.archive.store import Archive, printable
from pondpool.engine.upkeep.drafts import new_file
from pondpool.engine.upkeep.lent_file import lent
from pondpool.files import private_folder


class Backup(Struct, frozen=True):
    """A backup that has been written."""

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
            require_applied(config.places, archive)
            sessions = _copy(config, archive, target)
    for log in _logs(config):
        with suppress(OSError):  # a read-only archive is all the more worth a backup
            private_folder(log.parent)
            log.touch(0o600)
            with log.open("ab") as file:
                file.write(target.as_uri().encode() + b"\n")
    return Backup(printable(target), target.stat().st_size, sessions)


def backup_log(config: Config) -> Path:
    """Name the file that lists the backups, for `forget`. Its mtime is that of the last one."""
    return config.places.data / "backups.txt"


def _logs(config: Config) -> tuple[Path, Path]:
    """Name both lists of backups. The second outlives a data folder that a backup replaces."""
    return backup_log(config), config.places.state / "backups.txt"


def known_backups(config: Config) -> list[Path]:
    logs = filter(Path.exists, _logs(config))
    lines = dict.fromkeys(line for log in logs for line in log.read_bytes().split())
    return [Path(os.fsdecode(unquote_to_bytes(line.removeprefix(b"file://")))) for line in lines]


def _copy(config: Config, archive: Archive, target: Path) -> int:
    try:
        with new_file(config.places, target) as file, lent(file) as uri:
            archive.db.execute("VACUUM INTO ?", (uri,))
            flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
            with closing(apsw.Connection(uri, flags)) as copy:
                # Once it is put back, no catalog of a later state may pass for its own.
                copy.execute(
                    "UPDATE meta SET value = lower(hex(randomblob(16))) WHERE name = 'identity'"
                )
                copy.execute("INSERT OR IGNORE INTO meta VALUES ('machine', ?)", (archive.machine,))
                sessions: int = copy.execute("SELECT count(*) FROM session").get
    except (OSError, apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
        cause = getattr(error, "strerror", None) or error
        message = f"cannot write {printable(target)}: {cause}; give a writable folder with room"
        raise RecallError("unavailable", message) from error
    return sessions
