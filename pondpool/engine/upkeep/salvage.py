"""Replace a damaged archive by what can be read of it, and account for the rest."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import counted
from pondpool.engine.archive import database, erasures, forgotten, locks
from pondpool.engine.archive.database import Damaged
from pondpool.engine.archive.salvage import Gap, Losses, copy_readable
from pondpool.engine.archive.store import Archive
from pondpool.engine.sync.writer import Writer, discard_derived

_DROP_GENERATION = """
    DELETE FROM block WHERE id IN (SELECT block FROM piece WHERE generation = ?1)
    AND id NOT IN (SELECT block FROM piece WHERE generation != ?1)
"""


def salvage(config: Config) -> tuple[Path, Losses]:
    """Swap in a salvaged archive, as the last step. Return where the damaged file now is."""
    places = config.places
    with locks.writing(places.data):
        _require_room(config)
        draft = places.data / "archive.damaged-draft"  # `forget` lists whatever is named so
        database.remove(draft)
        try:
            with closing(Archive(draft, writable=True)) as archive:
                losses = copy_readable(places.archive, places.catalog, archive)
                if erasures.pending(places, archive):  # the next batch takes the digests from them
                    losses.lacks_digests = False
            aside = _keep_aside(places.archive)
            draft.replace(places.archive)
        finally:
            database.remove(draft)
        discard_derived(places)
    return aside, losses


def settle_losses(config: Config, losses: Losses) -> list[str]:
    """After a sync, name what the sources have not given back."""
    with closing(Writer(config)) as writer:
        with writer.batch() as batch:
            lost = list(_unfilled(batch.archive, losses))
        writer.settle()
    if losses.nameless_blocks:
        blocks = counted(losses.nameless_blocks, "block")
        lost.append(f"{blocks} of no known session had to be left out, unless a source gave them")
    return lost


def _require_room(config: Config) -> None:
    """Demand twice the archive's size, since the copy passes through its own log."""
    needed = (2 * config.places.archive.stat().st_size >> 20) + config.archive.min_free_mib
    if (free := shutil.disk_usage(config.places.data).free >> 20) < needed:
        raise RecallError(
            "unavailable",
            f"{config.places.archive} is damaged, and salvaging it takes {needed} MiB of free disk"
            f" where there are {free}; make room, then run `pondpool verify` again",
        )


def _keep_aside(archive: Path) -> Path:
    """Give the file and its log a second name, and leave no log for the next file to take up."""
    name = f"archive.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    aside = archive.with_name(name)
    os.link(archive, aside)
    with suppress(FileNotFoundError):
        Path(f"{archive}-wal").rename(f"{aside}-wal")
    Path(f"{archive}-shm").unlink(missing_ok=True)
    return aside


def _unfilled(archive: Archive, losses: Losses) -> Iterator[str]:
    emptied = [session for session in losses.emptied if not archive.generations(session)]
    for session in emptied:
        yield f"session {archive.session(session).session_id} is lost"
    for gap in losses.gaps:
        for archived in archive.sessions("id = ?", gap.session):
            if not _refill(archive, gap):
                yield f"part of session {archived.session_id} is lost, and no source has it"


def _refill(archive: Archive, gap: Gap) -> bool:
    """Whether a source has filled the gap. If that began a new generation, drop the broken one."""
    generations = archive.generations(gap.session)
    [broken] = [each for each in generations if each.id == gap.generation]
    if broken.size >= gap.size:
        return True
    for later in generations:
        if later.stream == broken.stream and later.id > broken.id and later.size >= gap.size:
            rest = _lines(archive, later.id)
            if all(line in rest for line in _lines(archive, broken.id)):
                archive.db.execute(_DROP_GENERATION, (broken.id,))
                archive.db.execute("DELETE FROM piece WHERE generation = ?", (broken.id,))
                archive.db.execute("DELETE FROM generation WHERE id = ?", (broken.id,))
                archive.redo(gap.session)
                return True
    return False


def _lines(archive: Archive, generation: int) -> Iterator[bytes]:
    for block in archive.blocks(generation):
        with suppress(Damaged):  # `verify` names such a block itself
            lines = archive.read(block.id).splitlines()
            yield from (line for line in lines if line and not line.startswith(forgotten.HUSK))
