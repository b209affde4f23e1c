"""The timing of automatic syncs, on a mock clock, against a backend that only takes time."""

import pytest
import trio

from pondpool.config import load_config
from pondpool.contract.errors import RecallError
from pondpool.contract.reports import ArchiveStats, SyncReport, Watch
from pondpool.service.autosync import AutoSync
from pondpool.service.metrics import Metrics


class Backend:
    def __init__(self, *reports, seconds=0.0, backlog=0):
        self.reports, self.seconds, self.backlog = list(reports), seconds, backlog
        self.synced_at = []

    async def run(self, job):
        return await getattr(self, job.name)()

    async def listwatches(self):
        return []

    async def sync(self):
        self.synced_at.append(round(trio.current_time()))
        await trio.sleep(self.seconds)
        if isinstance(report := self.reports.pop(0) if self.reports else SyncReport(), Exception):
            raise report
        return report

    async def embed(self):
        await trio.sleep(1)
        self.backlog -= 1
        if self.backlog == 3:
            raise RecallError("unavailable", "the model is missing")
        return max(0, self.backlog)

    async def measure(self):
        await trio.sleep_forever()


@pytest.fixture
def keep(nursery):
    def start(backend, **settings):
        autosync = AutoSync(load_config(settings), backend, Metrics("builtin", []))
        nursery.start_soon(autosync.run)
        return autosync

    return start


@pytest.mark.parametrize(
    ("slices", "seconds", "waited"), [(0, 0.5, 0.5), (1, 0.5, 1), (99, 3, 3), (0, 999, 10)]
)
async def test_calls_wait_for_a_short_first_import_alone(
    autojump_clock, keep, slices, seconds, waited
):
    autosync = keep(Backend(*[SyncReport(unfinished=True)] * slices, seconds=seconds))
    await autosync.wait_for_first_sync()
    assert trio.current_time() == pytest.approx(waited, abs=0.1)


async def test_the_interval_is_the_safety_net(autojump_clock, keep):
    keep(backend := Backend(), pond={"sync_interval_minutes": 2})
    await trio.sleep(300)
    assert backend.synced_at == [0, 120, 240]


async def test_a_failing_sync_backs_off_and_recovers(autojump_clock, keep, caplog):
    autosync = keep(backend := Backend(*[RecallError("unavailable", "disk full")] * 8))
    await trio.sleep(100)
    assert autosync.error == "unavailable: disk full"
    await trio.sleep(100)
    assert backend.synced_at == [0, 1, 3, 7, 15, 31, 63, 123, 183]
    assert autosync.error is None
    assert len(caplog.messages) == 1


async def test_embedding_runs_until_the_backlog_is_gone_despite_a_failure(autojump_clock, keep):
    keep(backend := Backend(backlog=6), vector={"enabled": True})
    await trio.sleep(400)
    assert backend.backlog == 0


async def test_figures_never_wait_for_a_worker(autojump_clock, keep):
    autosync = keep(Backend())
    await trio.sleep(60)
    assert autosync.stats() == ArchiveStats()


async def test_doubts_bring_a_sync_but_not_one_each(autojump_clock, keep):
    autosync = keep(backend := Backend())
    for _ in range(25):
        await trio.sleep(1)
        autosync.request_full_sync()
    assert backend.synced_at == [0, 11, 22]


async def test_a_place_that_a_sync_brings_to_light_is_watched_at_once(
    autojump_clock, keep, monkeypatch
):
    class Finding(Backend):
        async def listwatches(self):
            return [Watch("/work/kiln")] if self.synced_at else []

    async def watch(watches, changes, task_status):
        watched.append([each.folder for each in watches])
        task_status.started()

    watched = []
    monkeypatch.setattr("pondpool.service.autosync.watch", watch)
    keep(Finding())
    await trio.sleep(5)
    assert watched == [[], ["/work/kiln"]]
