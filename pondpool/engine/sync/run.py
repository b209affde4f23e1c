"""Run one sync. With nothing new it takes no lock, and does not even import the writer."""

import time
from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.reports import Problem, Progress, SyncReport
from pondpool.engine.archive import erasures, locks, patterns
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.store import Archive, printable
from pondpool.engine.catalog import schema
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.sync.scan import ImportJob, Scan, harnesses, survey
from pondpool.files import private_folder
from pondpool.harnesses.base import Harness
from pondpool.policy.redaction import Redactor

_PATIENCE_SECONDS = 2.0
_LOST = (
    "it was missing or empty, and starts anew from the sources; for sessions that they no longer"
    " have, go back to a backup, as docs/archive.md shows"
)


def sync(
    config: Config,
    *,
    changed: Sequence[str] | None = None,
    seconds: float | None = None,
    wait: bool = True,
    progress: Progress | None = None,
) -> SyncReport:
    """Import what is new, or only what the `changed` paths bear on.

    After `seconds` it stops at the end of a batch, and reports that it is unfinished. Without
    `wait`, it leaves the work to any other process that is syncing. With either, it gives up
    behind a process that keeps the archive locked, and names it. `progress` counts bytes.
    """
    deadline = None if seconds is None else time.monotonic() + seconds
    with explained(config.places.data):
        had_archive = config.places.catalog.exists()  # a catalog is made only after its archive
        archive = Archive.existing(config.places.archive)
        with closing(archive) if archive else nullcontext():
            is_current = _is_current(config, archive)
            # What else a new archive lacks, or an import that was cut short, no path tells.
            found = survey(config, archive, changed if archive and is_current else None)
            if had_archive and archive is None:
                found.problems.append(Problem("archive", printable(config.places.archive), _LOST))
            is_idle = is_current and not (found.jobs or found.vanished)
        if is_idle:
            report = SyncReport(problems=tuple(found.problems))
        else:
            data, patience = config.places.data, seconds if wait else _PATIENCE_SECONDS
            with locks.syncing(data) as is_alone, locks.impatient(patience):
                if not (wait or is_alone):
                    return SyncReport(unfinished=True, blocked_by=locks.stopped_holder(data))
                try:
                    report, is_idle = _work(config, found, deadline, progress)
                except locks.Blocked as blocked:
                    return SyncReport(unfinished=True, blocked_by=blocked.holder)
    if is_idle:
        _note_time(config)
    return report


def take(
    config: Config, harness: Harness, root: Path, *, progress: Progress | None = None
) -> SyncReport:
    """Import a root that sync does not look after. `FORMATS` must know the harness's name."""
    found = Scan([ImportJob(harness, root, unit) for unit in harness.units(root)])
    # An export is no source: that it still holds a session must not hide the harness's deletion.
    found.vanished = [(harness.name, bytes(job.unit.path)) for job in found.jobs]
    with explained(config.places.data), locks.syncing(config.places.data):
        return _work(config, found, None, progress)[0]


def sync_time_file(config: Config, harness: str) -> Path:
    """Name the file whose mtime is the last sync's. A row would cost a lock and a commit."""
    return config.places.data / "synced" / harness


def _work(
    config: Config, found: Scan, deadline: float | None, progress: Progress | None
) -> tuple[SyncReport, bool]:
    from pondpool.engine.sync.batches import BatchedImport

    work = BatchedImport(config, found, deadline, progress)
    return work.run(), work.is_complete


def _is_current(config: Config, archive: Archive | None) -> bool:
    """Whether all that derives from the archive is up to date."""
    if archive is None:
        return not config.places.catalog.exists()
    in_force = patterns.stored(archive)
    if archive.meta("erasure") or patterns.wanted(in_force, config) != in_force:
        return False
    if erasures.pending(config.places, archive):
        return False
    from pondpool.engine.index.writer import is_behind

    with suppress(RecallError), closing(Catalog(config)) as catalog, catalog.snapshot():
        return (
            schema.fits(catalog.meta, archive, Redactor(tuple(in_force)).fingerprint)
            and catalog.meta["revision"] == archive.revision
            and not catalog.importing
            and not is_behind(config, catalog)
        )
    return False  # the writer mends it, or says why it cannot


def _note_time(config: Config) -> None:
    with suppress(OSError):  # an archive that is read-only still answers
        for harness in harnesses(config):
            file = sync_time_file(config, harness)
            private_folder(file.parent)
            file.touch(0o600)
