"""Keep each erasure in a file outside the data folder too, and apply those that an archive lacks.

A file never changes, is named by its checksum, and names sessions as every archive does. So two
folders of them merge by copying, in any order.
"""

from collections.abc import Mapping, Set
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from pondpool.config import Places
from pondpool.contract.errors import RecallError
from pondpool.engine.archive import forgotten
from pondpool.engine.archive.store import Archive, ArchivedSession, printable
from pondpool.files import write_atomically

_SUFFIX = ".erasure"
_APPLIED = "applied "
"""With a file's name, this is a key of the archive's `meta`, which a backup carries along."""


class Erased(Struct, frozen=True):
    """The digests of what one session must not hold."""

    session_id: str
    harness: str
    agent: str
    digests: bytes


class Erasure(Struct, frozen=True):
    """The content of an erasure file, as MessagePack. Digests are sorted and concatenated."""

    sessions: list[Erased]
    everywhere: bytes


def folder(places: Places) -> Path:
    return places.state / "forgotten"


def record(
    places: Places,
    archive: Archive,
    sessions: Mapping[ArchivedSession, Set[bytes]],
    everywhere: Set[bytes],
) -> None:
    """Write an erasure file.

    The caller adds the same digests to the archive in this transaction.
    """
    archive.set_meta(_APPLIED + adopt(places, sessions, everywhere), 1)


def adopt(
    places: Places, sessions: Mapping[ArchivedSession, Set[bytes]], everywhere: Set[bytes]
) -> str:
    """Write an erasure file for the next batch to apply, and return its name."""
    erased = [
        Erased(archived.session_id, archived.harness, archived.agent, forgotten.pack(digests))
        for archived, digests in sessions.items()
    ]
    data = msgspec.msgpack.encode(Erasure(erased, forgotten.pack(everywhere)))
    name = _name(data)
    try:
        write_atomically(folder(places) / name, data)
    except OSError as error:
        message = f"cannot write in {printable(folder(places))} ({error.strerror})"
        raise RecallError("unavailable", f"{message}; make it writable, with room") from error
    return name


def pending(places: Places, archive: Archive) -> set[str]:
    """Name the erasure files that this archive has yet to apply."""
    return _kept(places) - _applied(archive)


def require_applied(places: Places, archive: Archive) -> None:
    """Refuse to give out records while forgotten ones may be among them."""
    if archive.meta("erasure") == "all" or pending(places, archive):
        message = "some forgotten text has yet to be erased; run `pondpool sync`, and try again"
        raise RecallError("unavailable", message)


def reconcile(places: Places, archive: Archive) -> None:
    """Copy erasures both ways between the archive and the folder. The caller holds the lock."""
    kept, applied = _kept(places), _applied(archive)
    if applied - kept or (not applied and archive.value("SELECT count(*) FROM forgotten")):
        with suppress(RecallError):  # the archive still has them, and the next batch tries again
            erased = archive.sessions("id IN (SELECT session FROM forgotten)")
            sessions = {archived: forgotten.load(archive, archived.id) for archived in erased}
            everywhere = forgotten.load(archive, forgotten.EVERY_SESSION)
            record(places, archive, sessions, everywhere)
            for name in applied - _kept(places):
                archive.db.execute("DELETE FROM meta WHERE name = ?", (_APPLIED + name,))
    for name in kept - applied:
        _apply(archive, _read(folder(places) / name))
        archive.set_meta(_APPLIED + name, 1)
    if kept - applied:
        for archived in archive.sessions():  # any of them may be a fork
            archive.redo(archived.id)
        archive.set_meta("erasure", "all")


def _apply(archive: Archive, erasure: Erasure) -> None:
    forgotten.add(archive, forgotten.EVERY_SESSION, forgotten.unpack(erasure.everywhere))
    for erased in erasure.sessions:
        # The session may be younger than this archive, and come with the next sync.
        session = archive.ensure_session(erased.session_id, erased.harness, erased.agent)
        forgotten.add(archive, session, forgotten.unpack(erased.digests))
        for generation in archive.generations(session):
            archive.set_unfinished(generation.id, b"")  # half a forgotten line has no known digest


def _read(path: Path) -> Erasure:
    data = path.read_bytes()
    if _name(data) != path.name:
        raise RecallError(
            "unavailable",
            f"{printable(path)} is damaged; delete it, and forget again whatever comes back",
        )
    return msgspec.msgpack.decode(data, type=Erasure)


def _name(data: bytes) -> str:
    return sha256(data).hexdigest()[:32] + _SUFFIX


def _kept(places: Places) -> set[str]:
    return {path.name for path in folder(places).glob(f"[0-9a-f]*{_SUFFIX}")}


def _applied(archive: Archive) -> set[str]:
    rows = archive.rows("SELECT name FROM meta WHERE name GLOB ?", f"{_APPLIED}*")
    return {name.removeprefix(_APPLIED) for (name,) in rows}
