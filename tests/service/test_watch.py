import math
import os
import sys
from contextlib import asynccontextmanager

import psutil
import pytest
import trio

from pondpool.contract.reports import Watch
from pondpool.service.tasks import open_background
from pondpool.service.watch import Changes, polling, portable
from tests.service.fronts import PATIENCE

linux = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")


@pytest.fixture(params=[pytest.param("inotify", marks=linux), "portable"])
def watching(request, monkeypatch):
    monkeypatch.setattr(portable, "ARRIVAL_SECONDS", 0.05)
    module = pytest.importorskip(f"pondpool.service.watch.{request.param}")

    @asynccontextmanager
    async def start(*watches):
        changes = Changes()
        async with module.open_watcher(watches, changes) as follow, open_background() as background:
            background.start_soon(follow)
            with trio.fail_after(PATIENCE):
                yield changes

    return start


async def test_a_write_deep_in_a_tree_is_named(watching, tmp_path):
    (deep := tmp_path / "a" / "ü b").mkdir(parents=True)
    async with watching(Watch(str(tmp_path))) as changes:
        (deep / "x.sqlite-shm").write_text("readers touch this")
        (deep / "s.jsonl").write_text("{}")
        assert await changes.take(math.inf) == [str(deep / "s.jsonl")]


async def test_a_missing_root_is_awaited_and_its_neighbours_ignored(watching, home):
    async with watching(Watch(str(home / ".codex" / "sessions"))) as changes:
        (home / ".bash_history").write_text("ls")
        (home / "Downloads").mkdir()
        deadline = trio.current_time() + 0.2
        assert await changes.take(deadline) is None
        assert trio.current_time() >= deadline
        (home / ".codex" / "sessions").mkdir(parents=True)
        assert await changes.take(math.inf) is None


async def test_a_file_in_a_brand_new_folder_is_not_missed(watching, home):
    async with watching(Watch(str(home))) as changes:
        (home / "2026" / "03").mkdir(parents=True)
        (file := home / "2026" / "03" / "s.jsonl").write_text("{}")
        assert await changes.take(math.inf) in (None, [str(file)])


async def test_descriptors_do_not_grow_with_the_corpus(watching, home):
    for number in range(600):
        (home / str(number)).mkdir()
    before = psutil.Process().num_fds()
    async with watching(Watch(str(home))) as changes:
        assert psutil.Process().num_fds() - before < 8
        (home / "599" / "s.jsonl").write_text("{}")
        assert await changes.take(math.inf) == [str(home / "599" / "s.jsonl")]


async def test_a_log_is_looked_at_again_once_its_commit_shows(autojump_clock):
    changes = Changes()
    changes.add("/h/agent.sqlite-wal")
    assert [await changes.take(60) for _ in range(3)] == [*[["/h/agent.sqlite-wal"]] * 2, None]


@pytest.mark.parametrize(
    "paths", [[os.fsdecode(b"/h/\xff.sqlite-wal")], [f"/h/{number}" for number in range(2000)]]
)
async def test_what_cannot_be_listed_calls_for_a_full_look(paths):
    changes = Changes()
    for path in paths:
        changes.add(path)
    assert await changes.take(math.inf) is None


@pytest.mark.parametrize("is_latest", [True, False])
async def test_polling_finds_a_write_that_raised_no_event(tmp_path, monkeypatch, is_latest):
    monkeypatch.setattr(polling, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(polling, "POLLS_PER_SWEEP", 10**9 if is_latest else 2)
    monkeypatch.setattr(polling, "MOST_POLLED", 1)
    (folder := tmp_path / "sessions" / "2026").mkdir(parents=True)
    for name, time in (("open.jsonl", 3 if is_latest else 1), ("other.jsonl", 2)):
        (folder / name).touch()
        os.utime(folder / name, (time, time))
    changes = Changes()
    async with open_background() as background:
        await background.start(polling.poll_latest, [Watch(str(folder.parent))], changes)
        (folder / "open.jsonl").write_text("{}")
        with trio.fail_after(PATIENCE):
            assert await changes.take(math.inf) == [str(folder / "open.jsonl")]
