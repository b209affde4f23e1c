"""Keep the archive up to date: watch, sync, embed, and remember how things stand."""

import logging
import math
from collections.abc import Sequence

import trio

from pondpool.config import Config
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import IMPORTING, partial_note
from pondpool.contract.reports import ArchiveStats, Holder, Problem
from pondpool.recall import Backend
from pondpool.service.logs import origin
from pondpool.service.metrics import Metrics
from pondpool.service.tasks import Bell, open_background
from pondpool.service.watch import Changes, watch

logger = logging.getLogger(__name__)

# Calls wait this long for a first import, or longer while the syncer has yet to say how it goes.
IMPORT_PATIENCE_SECONDS = 2.0
START_PATIENCE_SECONDS = 10.0
# Steady writes must not keep the syncer busy without a break.
SYNC_GAP_SECONDS = 0.05
BLOCKED_GAP_SECONDS = 1.0
# A change that has waited this long to be imported makes answers stale.
LATE_SECONDS = 3.0
STATS_GAP_SECONDS = 1.0
# Each sync refreshes the figures anyway, and scrapes must not keep the reader from exiting.
STATS_FRESH_SECONDS = 300.0
MAX_RETRY_SECONDS = 60.0
FULL_SYNC_GAP_SECONDS = 10.0

_LATE = partial_note("it may be stale, as the latest changes are still being imported")
_STUCK = partial_note("importing has stopped; `pondpool doctor` says why")


class AutoSync:
    """The loops that import, embed and count, and what they know of the archive."""

    def __init__(self, config: Config, backend: Backend, metrics: Metrics) -> None:
        self._config = config
        self._backend = backend
        self._metrics = metrics
        self._changes = Changes()
        self._started = trio.current_time()
        self._patience_ends = math.inf  # set by the first call that waits
        self._first_sync = trio.Event()
        self._vectors_wanted = Bell()
        self._stats_wanted = Bell()
        self._stats = ArchiveStats()
        self._stats_time = -math.inf
        self._looked_time = self._started
        self._is_paused = False
        self._late_at = math.inf
        self.blocked_by: Holder | None = None
        self._reported: set[Problem] = set()
        self.error: str | None = None  # why the latest sync failed

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_synced)
            nursery.start_soon(self._keep_embedded)
            nursery.start_soon(self._keep_stats)

    def switch(self, config: Config, backend: Backend) -> None:
        self._config, self._backend = config, backend
        self._changes.lose_track()

    def stats(self) -> ArchiveStats:
        """The last figures known. Asking for old ones has them refreshed, but never waits."""
        if trio.current_time() - self._stats_time > STATS_FRESH_SECONDS:
            self._stats_wanted.ring()
        return self._stats

    @property
    def is_starting(self) -> bool:
        """The first sync has yet to say how it goes."""
        return not self._first_sync.is_set()

    async def caveats(self) -> list[str]:
        """Wait for the first sync, and then say why an answer may still lack something."""
        await self.wait_for_first_sync()
        if self.is_starting:
            return [IMPORTING]
        if self.blocked_by:
            return [partial_note(self.blocked_by.stale_reason)]
        if self.error is not None or self._is_paused:
            return [_STUCK]
        # A change may wait behind any call to the syncer, not only behind its own.
        late_at = min(self._late_at, self._changes.waiting_since + LATE_SECONDS)
        return [_LATE] if trio.current_time() > late_at else []

    def request_full_sync(self) -> None:
        """An answer hints that the index is lost or damaged, which any sync mends."""
        if trio.current_time() - self._looked_time > FULL_SYNC_GAP_SECONDS:
            self._changes.lose_track()

    async def wait_for_first_sync(self) -> None:
        if self.is_starting:
            self._patience_ends = min(
                self._patience_ends, trio.current_time() + START_PATIENCE_SECONDS
            )
            with trio.move_on_at(self._patience_ends):
                await self._first_sync.wait()

    async def _keep_synced(self) -> None:
        retry_seconds = 0.0
        while True:
            try:
                await self._follow_sources()
            except Exception as error:
                retry_seconds = min(2 * retry_seconds, MAX_RETRY_SECONDS) if self.error else 1.0
                self._note_failure(error)
                await trio.sleep(retry_seconds)

    async def _follow_sources(self) -> None:
        """Sync everything, and then each change, until it is time to look at everything again."""
        self._late_at = self._changes.waiting_since + LATE_SECONDS
        self._changes = changes = Changes()
        async with open_background() as background:
            # Watch first: what changes during the sync is then noticed.
            watches = await self._backend.run(jobs.ListWatches())
            await background.start(watch, watches, changes)
            await self._sync(None)
            if set(await self._backend.run(jobs.ListWatches())) - set(watches):
                return  # the new sessions have told of more places, such as Aider's projects
            self._looked_time = trio.current_time()
            deadline = trio.current_time() + self._config.pond.sync_interval_minutes * 60
            while paths := await changes.take(deadline):
                self._late_at = trio.current_time() + LATE_SECONDS
                await self._sync(paths)

    async def _sync(self, paths: Sequence[str] | None) -> None:
        while True:
            report = await self._backend.run(jobs.Sync(None if paths is None else tuple(paths)))
            self._metrics.observe_sync(report)
            self._log_new(report.problems)
            self._note_holder(report.blocked_by)
            self.error = None
            self._is_paused = any(problem.stops_all for problem in report.problems)
            self._stats_wanted.ring()
            waited = trio.current_time() - self._started
            if not report.unfinished or waited > IMPORT_PATIENCE_SECONDS:
                self._first_sync.set()
            if not report.unfinished:
                self._late_at = math.inf
            await trio.sleep(BLOCKED_GAP_SECONDS if report.blocked_by else SYNC_GAP_SECONDS)
            if not report.unfinished:
                self._vectors_wanted.ring()
                return

    def _note_holder(self, holder: Holder | None) -> None:
        if holder and holder != self.blocked_by:
            logger.warning("%s", holder.complaint)
        self.blocked_by = holder
        self._metrics.sync_blocked.set(holder is not None)

    def _note_failure(self, error: Exception) -> None:
        self._note_holder(None)
        self._late_at = math.inf
        if (reason := _reason(error)) != self.error:
            logger.warning("sync failed, and will be retried: %s", reason)
        self.error = reason
        self._metrics.sync_failures.inc()
        self._first_sync.set()

    def _log_new(self, problems: Sequence[Problem]) -> None:
        if len(self._reported) > 1000:
            self._reported.clear()
        for problem in [problem for problem in problems if problem not in self._reported][:10]:
            logger.warning("%s", problem)
        self._reported.update(problems)

    async def _keep_embedded(self) -> None:
        while True:
            await self._vectors_wanted.wait()
            try:
                while self._config.vector.enabled and await self._backend.run(jobs.Embed()) > 0:
                    self._stats_wanted.ring()
            except Exception as error:
                logger.warning("embedding paused until the next sync: %s", _reason(error))
                await trio.sleep(MAX_RETRY_SECONDS)
            self._stats_wanted.ring()

    async def _keep_stats(self) -> None:
        while True:
            await self._stats_wanted.wait()
            try:
                self._stats = await self._backend.run(jobs.Measure())
            except Exception as error:
                logger.debug("no fresh figures: %s", _reason(error))
            self._stats_time = trio.current_time()
            await trio.sleep(STATS_GAP_SECONDS)


def _reason(error: Exception) -> str:
    """No failure of housekeeping, not even a bug, may take recall down with it."""
    return str(error) if isinstance(error, RecallError) else f"internal: {origin(error)}"
