"""The archive's state in figures. Cheap enough to feed metrics."""

import os
from contextlib import closing, suppress
from pathlib import Path

from pondpool.config import Config
from pondpool.contract.reports import ArchiveStats, Problem, SourceStats
from pondpool.engine.archive import locks
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.store import Archive
from pondpool.engine.catalog import records
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.sync.run import sync_time_file
from pondpool.engine.sync.scan import decode_problems, harnesses, low_disk
from pondpool.engine.upkeep.backup import backup_log
from pondpool.engine.vectors.store import backlog

_BY_HARNESS = """
    SELECT d.harness, count(s.id), coalesce(sum(s.messages), 0), sum(d.skipped)
    FROM derivation d LEFT JOIN session s ON s.id = d.session GROUP BY d.harness
"""


def stats(config: Config) -> ArchiveStats:
    with explained(config.places.data), closing(Catalog(config)) as catalog, catalog.snapshot():
        counts = dict.fromkeys(harnesses(config), (0, 0, 0))
        counts |= {row[0]: row[1:] for row in catalog.db.execute(_BY_HARNESS)}
        found = [low_disk(config), *_failing_units(config), *records.skipped_records(catalog.db)]
        return ArchiveStats(
            sources=tuple(
                SourceStats(name, *figures, last_sync=_mtime(sync_time_file(config, name)))
                for name, figures in counts.items()
            ),
            disk_bytes=disk_bytes(config.places.data),
            last_backup=_mtime(backup_log(config)),
            importing=catalog.importing,
            stopped_holder=locks.stopped_holder(config.places.data),
            embedding_backlog=backlog(config, catalog),
            problems=tuple(filter(None, found)),
        )


def disk_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # a merge or a checkpoint has just removed it
                total += Path(parent, name).stat().st_size
    return total


def _failing_units(config: Config) -> list[Problem]:
    archive = Archive.existing(config.places.archive)
    if archive is None:
        return []
    with closing(archive):
        sql = "SELECT problems FROM unit WHERE problems IS NOT NULL LIMIT ?"
        rows = archive.db.execute(sql, (records.MOST_PROBLEMS,))
        return [problem for (text,) in rows for problem in decode_problems(text)]


def _mtime(path: Path) -> float | None:
    try:
        return path.stat().st_mtime
    except OSError:
        return None
