"""Open another machine's backup, and work out what its erasures would take from this archive."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
from msgspec import Struct, field

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive import forgotten, side_files
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.store import LAYOUT, Archive, ArchivedSession, printable
from pondpool.engine.catalog.records import all_records
from pondpool.harnesses.events import Message


class Erasures(Struct):
    """What the other archive has forgotten and this one has not."""

    sessions: dict[ArchivedSession, set[bytes]] = field(default_factory=dict)
    """By the other archive's sessions."""
    everywhere: set[bytes] = field(default_factory=set)
    losses: dict[ArchivedSession, int] = field(default_factory=dict)
    """This archive's sessions that would lose anything, each with a count of its messages."""


@contextmanager
def opened(config: Config, file: Path) -> Iterator[Archive]:
    """Read an archive of any format so far, and change nothing in it."""
    name = printable(file)
    if config.places.archive.exists() and file.samefile(config.places.archive):
        raise RecallError("invalid", f"{name} is this machine's own archive; give another's backup")
    refusal = f"{name} is no pondpool archive; `pondpool backup FILE` makes one"
    try:
        archive = Archive(file)
    except apsw.CantOpenError:
        raise RecallError("invalid", f"cannot read {name}; check its permissions") from None
    with closing(archive):
        try:
            if archive.value("PRAGMA application_id") != LAYOUT.application_id:
                raise RecallError("invalid", refusal)
            archive.read_as_current()
            archive.db.execute("BEGIN")
            if (found := archive.value("PRAGMA main.quick_check(1)")) != "ok":
                raise apsw.CorruptError(" ".join(found.split()))
            archive.sessions("id = 0")
        except apsw.NotADBError:
            raise RecallError("invalid", refusal) from None
        except (apsw.Error, UnicodeDecodeError) as error:
            message = (
                f"{name} is damaged or cut short ({error}); copy it again, or make a new backup"
            )
            raise RecallError("invalid", message) from None
        yield archive


def machine_of(archive: Archive) -> str:
    """A backup in format 1 does not say where it was made, so its file's name must do."""
    return str(archive.meta("machine") or printable(os.fspath(archive.path.stem)))


def namesake(archive: Archive, other: ArchivedSession) -> ArchivedSession | None:
    names = other.session_id, other.harness, other.agent
    return next(
        iter(archive.sessions("session_id = ? AND harness = ? AND agent = ?", *names)), None
    )


def new_erasures(config: Config, theirs: Archive) -> Erasures:
    erased = theirs.sessions("id IN (SELECT session FROM forgotten)")
    found = Erasures(
        {archived: forgotten.load(theirs, archived.id) for archived in erased},
        forgotten.load(theirs, forgotten.EVERY_SESSION),
    )
    with explained(config.places.data):
        ours = Archive.existing(config.places.archive)
        if ours is None:
            return found
        with closing(ours), ours.db:
            found.everywhere -= forgotten.load(ours, forgotten.EVERY_SESSION)
            new: dict[ArchivedSession, set[bytes]] = {}
            for archived, digests in list(found.sessions.items()):
                if own := namesake(ours, archived):
                    digests -= forgotten.load(ours, own.id)
                    new[own] = digests
                if not digests:
                    del found.sessions[archived]
            for own in ours.sessions() if found.everywhere else filter(new.get, new):
                lost = _loss(ours, own, new.get(own, set()), found.everywhere)
                if lost is not None:
                    found.losses[own] = lost
    return found


def _loss(
    archive: Archive, archived: ArchivedSession, digests: set[bytes], everywhere: set[bytes]
) -> int | None:
    """Count the messages that these digests take. None if they take nothing at all."""
    files = side_files.of(archive, archived.id)
    is_hit = any(file.is_among(digests) or file.digest in everywhere for file in files)
    if forgotten.UNTITLED in digests:
        is_hit |= any(facts.title for facts in archive.stream_facts(archived.id))
    messages: dict[str, set[str]] = {"transcript": set(), "prompts": set()}
    for generation in archive.generations(archived.id):
        for record in () if generation.is_side_file else all_records(archive, archived, generation):
            if forgotten.is_copy(everywhere, record.events) or (
                digests and forgotten.holds(digests, record.data, record.events)
            ):
                is_hit = True
                ids = (event.message_id for event in record.events if isinstance(event, Message))
                messages[generation.kind].update(ids)
    return len(messages["transcript"] or messages["prompts"]) if is_hit else None
