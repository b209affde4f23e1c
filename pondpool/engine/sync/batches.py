"""Work through a scan's jobs, batch by batch."""

import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from os import fsencode

from pondpool.config import Config
from pondpool.contract.reports import Progress, SyncReport
from pondpool.engine.archive.appender import Overtaken
from pondpool.engine.archive.store import Archive
from pondpool.engine.sync.import_unit import UnitImport
from pondpool.engine.sync.scan import Scan, is_due, last_reads, low_disk, survey
from pondpool.engine.sync.writer import BATCH_BYTES, Batch, Writer

_BATCH_SECONDS = 1.0
"""Reading many tiny or slow sources must not keep other writers out for long."""


class BatchedImport:
    """Runs a scan's jobs, and pauses the current one wherever a batch is full."""

    def __init__(
        self,
        config: Config,
        scan: Scan,
        deadline: float | None,
        progress: Progress | None,
    ) -> None:
        self._config = config
        self._scan = scan
        self._deadline = deadline
        self._progress = progress
        self._jobs = deque((job, job.size) for job in scan.jobs)
        self._problems = list(scan.problems)
        self._total = self._left = sum(size for _, size in self._jobs)
        self._reading: tuple[Archive, Generator[int, None, None]] | None = None
        self.is_complete = False

    def run(self) -> SyncReport:
        paused = None
        with closing(Writer(self._config)) as writer:
            try:
                while not self.is_complete and not (paused := low_disk(self._config)):
                    with writer.batch(has_more=lambda: bool(self._jobs)) as batch:
                        self._fill(batch)
                    self.is_complete = writer.is_current and not self._jobs
                    self._report_progress(writer.tally.bytes)
                    if self._deadline is not None and time.monotonic() >= self._deadline:
                        break
            finally:
                self._stop_reading()
            if writer.tally.bytes > BATCH_BYTES // 64 or writer.is_ahead_of_index:
                writer.finish()
        tally = writer.tally
        return SyncReport(
            sessions=len(tally.sessions),
            messages=max(0, tally.messages),
            records=tally.records,
            skipped=tally.skipped,
            problems=(*filter(None, [paused]), *self._problems, *tally.problems),
            unfinished=not (self.is_complete or paused),
        )

    def _batch_bytes(self, archive: Archive) -> int:
        """Size the next batch.

        A commit costs more the more is archived, so batches grow with the archive. They are small
        at the start and the end, so that this process and the indexer do not wait long for each
        other.
        """
        return max(BATCH_BYTES // 8, min(archive.disk_bytes, self._left // 2, BATCH_BYTES))

    def _fill(self, batch: Batch) -> None:
        """Archive one batch's worth of the jobs that are left."""
        if self._reading and self._reading[0] is not batch.archive:  # it was replaced meanwhile
            self._stop_reading()
        self._follow(batch.archive)
        stored, limit = 0, self._batch_bytes(batch.archive)
        end = time.monotonic() + _BATCH_SECONDS
        while self._jobs:
            if stored >= limit or time.monotonic() >= end:
                return
            self._reading = self._reading or (batch.archive, self._read(batch))
            try:
                stored += next(self._reading[1])
            except StopIteration:
                self._reading = None
                self._left -= self._jobs.popleft()[1]
            except Overtaken:
                self._reading = None
        for harness, path in self._scan.vanished:  # last, so that a moved file is never missed
            batch.archive.drop_unit(harness, path)
        self._scan.vanished.clear()

    def _follow(self, archive: Archive) -> None:
        """Scan again if the archive was replaced: the new one lacks what had seemed done."""
        before, self._scan.archive = self._scan.archive, archive.meta("identity")
        if before not in (None, self._scan.archive):
            self._jobs.extend((job, job.size) for job in survey(self._config, archive, None).jobs)
            self._total = self._left = sum(size for _, size in self._jobs)

    def _read(self, batch: Batch) -> Generator[int, None, None]:
        job, _ = self._jobs[0]
        path = fsencode(job.unit.path)
        last = last_reads(batch.archive, job.harness.name, [path]).get(path)
        if is_due(self._config, job.unit, last):  # or another process got there first
            unit_import = UnitImport(self._config, batch.archive, job, batch.redactor.text)
            yield from unit_import.run()
            self._problems += unit_import.problems

    def _stop_reading(self) -> None:
        if self._reading:
            self._reading[1].close()
            self._reading = None

    def _report_progress(self, derived: int) -> None:
        if self._progress:
            total = max(self._total, derived)
            self._progress(total if self.is_complete else min(derived, total), total)
