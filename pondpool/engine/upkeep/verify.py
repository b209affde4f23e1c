"""Check every byte of the archive, and rebuild whatever derives from it and is not sound."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import apsw
import msgspec
from msgspec import Struct, field

from pondpool.config import Config, Places
from pondpool.contract.errors import RecallError
from pondpool.contract.reports import Progress
from pondpool.engine.archive import locks, patterns
from pondpool.engine.archive.blocks import Block
from pondpool.engine.archive.database import DAMAGE, Damaged, explained
from pondpool.engine.archive.salvage import Losses
from pondpool.engine.archive.store import Archive, Generation
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.catalog.schema import UNREPORTED_DAMAGE
from pondpool.engine.index import writer as index
from pondpool.engine.sync import sync
from pondpool.engine.sync.chunks import is_compressed
from pondpool.engine.sync.copy import COMPARED_WHOLE_BYTES
from pondpool.engine.sync.scan import low_disk
from pondpool.engine.sync.writer import Writer, discard_derived
from pondpool.engine.upkeep.salvage import salvage, settle_losses

_UNREADABLE = (*DAMAGE, apsw.SQLError, UnicodeDecodeError)
_MISCOUNTED = """
    SELECT count(*) FROM session s
    WHERE messages != (SELECT count(*) FROM message WHERE session = s.id)
"""
_WAY_BACK = "go back to a backup, as docs/archive.md shows"


class VerifyReport(Struct):
    """What `verify` checked, repaired, and could not repair."""

    sessions: int = 0
    blocks: int = 0
    repaired: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def verify(
    config: Config, *, rebuild: bool = False, progress: Progress | None = None
) -> VerifyReport:
    report = VerifyReport()
    with explained(config.places.data):
        if rebuild and (cramped := low_disk(config)):
            return VerifyReport(faults=[f"nothing was rebuilt, because {cramped.message}"])
        damaged, losses = _check_or_salvage(config, report, progress)
        if rebuild:
            _reset_patterns(config.places)
        fault = "a rebuild was asked for" if rebuild else _catalog_fault(config)
        if fault and config.places.archive.exists():
            with locks.writing(config.places.data):
                discard_derived(config.places)
        if (edited := _edited(config)) or damaged:
            _mark(config, damaged, edited)
        if not fault:
            report.repaired += _mend_index(config)
        if paused := [p for p in sync(config, progress=progress).problems if p.stops_all]:
            report.faults.append(paused[0].message)
        if losses:
            _report_losses(config, losses, report)
        elif fault and _is_built(config):
            report.repaired.append(f"{fault}: built the catalog and the index anew")
        if damaged:
            _report_blocks(config, damaged, report)
            with closing(Writer(config)) as writer, writer.batch() as batch:
                batch.catalog.db.execute("DELETE FROM meta WHERE name = ?", (UNREPORTED_DAMAGE,))
    return report


def _check_or_salvage(
    config: Config, report: VerifyReport, progress: Progress | None
) -> tuple[dict[int, str], Losses | None]:
    try:
        return _check_archive(config, report, progress), None
    except _UNREADABLE as error:
        aside, losses = salvage(config)
        done = f"salvaged what could be read, and kept the damaged file as {aside}"
        report.repaired.append(f"the archive was damaged ({error}): {done}")
    report.sessions = report.blocks = 0
    return _check_archive(config, report, progress), losses


def _check_archive(
    config: Config, report: VerifyReport, progress: Progress | None
) -> dict[int, str]:
    """Map each damaged block to a description of the source that it came from."""
    archive = Archive.existing(config.places.archive)
    if archive is None:
        return {}
    damaged: dict[int, str] = {}
    with closing(archive), archive.db:
        if (found := archive.value("PRAGMA integrity_check(1)")) != "ok":
            raise apsw.CorruptError(" ".join(found.split()))
        sessions = archive.sessions()
        for archived in sessions:
            for generation in archive.generations(archived.id):
                for block in _blocks(archive, generation, report):
                    if not _is_sound(archive, block):
                        damaged[block.id] = f"session {archived.session_id} ({generation.where})"
            report.sessions += 1
            if progress:
                progress(report.sessions, len(sessions))
    return damaged


def _blocks(archive: Archive, generation: Generation, report: VerifyReport) -> Iterator[Block]:
    size = 0
    for block in archive.blocks(generation.id):
        size += block.size
        report.blocks += 1
        yield block
    if size != generation.size:
        raise apsw.CorruptError(f"blocks of {generation.where} are missing")
    try:
        archive.unfinished(generation.id)
    except Damaged:
        raise apsw.CorruptError(f"the unfinished line of {generation.where} is torn") from None


def _is_sound(archive: Archive, block: Block) -> bool:
    with suppress(Damaged):
        data = archive.read(block.id)
        return block.is_scrubbed or block.came_from(data)
    return False


def _catalog_fault(config: Config) -> str | None:
    if not config.places.catalog.exists():
        return "the catalog was missing"
    with closing(Catalog(config)) as catalog:
        try:
            with catalog.snapshot():
                if _is_whole(catalog):
                    is_holed = UNREPORTED_DAMAGE in catalog.meta
                    return "the catalog lacked the records of a damaged block" if is_holed else None
        except RecallError as error:
            if error.__cause__ is None:  # a newer format is no damage
                raise
        except (*_UNREADABLE, msgspec.DecodeError, IndexError):
            pass
    return "the catalog was damaged"


def _is_whole(catalog: Catalog) -> bool:
    db = catalog.db
    if not catalog.meta or db.execute("PRAGMA integrity_check(1)").get != "ok":
        return False
    for text_id, slot in db.execute("SELECT text_id, max(slot) FROM message GROUP BY text_id"):
        catalog.parts(text_id, slot)
    return not db.execute(_MISCOUNTED).get


def _is_built(config: Config) -> bool:
    with closing(Catalog(config)) as catalog, catalog.snapshot():
        return bool(catalog.meta) and catalog.is_current and not catalog.importing


def _mend_index(config: Config) -> list[str]:
    with locks.indexing(config.places.data), closing(Catalog(config)) as catalog:
        if faults := index.check(config, catalog):
            index.catch_up(config, catalog)  # enough, where a kill has only left it behind
            if index.check(config, catalog):
                index.erase(config, catalog)
    return [f"{fault}: indexed again" for fault in faults[:1]]


def _reset_patterns(places: Places) -> None:
    """Drop the stored redaction patterns. The next sync puts back this pondpool's own."""
    if places.archive.exists():
        with locks.writing(places.data), closing(Archive(places.archive, writable=True)) as archive:
            patterns.store(archive, {})


def _edited(config: Config) -> list[int]:
    """Find the large files that were edited in the middle, which a sync may have missed."""
    archive = Archive.existing(config.places.archive)
    if archive is None:
        return []
    with closing(archive):
        latest = archive.rows(
            "SELECT max(id), location FROM generation WHERE origin IS NOT NULL AND machine = ''"
            " GROUP BY location HAVING size > ?",
            COMPARED_WHOLE_BYTES,
        )
        return [id for id, at in latest if _differs(archive, id, Path(os.fsdecode(at)))]


def _differs(archive: Archive, generation: int, path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # sync reports a source that it cannot read
        blocks = () if is_compressed(path) else archive.blocks(generation)
        return not all(block.came_from(file.read(block.size)) for block in blocks)
    return False


def _mark(config: Config, damaged: dict[int, str], edited: list[int]) -> None:
    with closing(Writer(config)) as writer, writer.batch() as batch:
        for block in damaged:
            batch.archive.mark_damaged(block)
        for generation in edited:
            batch.archive.read_again(generation)


def _report_losses(config: Config, losses: Losses, report: VerifyReport) -> None:
    report.faults += [f"{loss}; {_WAY_BACK}" for loss in settle_losses(config, losses)]
    if losses.lacks_digests:
        report.faults.append(
            "the list of what was forgotten is damaged, so a source may bring some of it back;"
            " forget it again"
        )


def _report_blocks(config: Config, damaged: dict[int, str], report: VerifyReport) -> None:
    with closing(Archive(config.places.archive)) as archive:
        left = {block for (block,) in archive.rows("SELECT id FROM block WHERE damaged")}
    for block, origin in damaged.items():
        if block in left:
            lost = f"a block of {origin} is damaged, and its source no longer has it"
            report.faults.append(f"{lost}; {_WAY_BACK}")
        else:
            report.repaired.append(f"a block of {origin} was damaged: read it from its source")
