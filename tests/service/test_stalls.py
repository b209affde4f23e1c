"""A stopped or starved process holds up no answer, and nobody waits for one in silence."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import trio

from pondpool.backends import workers
from pondpool.config import load_config
from pondpool.config.load import worker_environment
from pondpool.contract.reports import Holder
from pondpool.engine.archive import locks
from pondpool.engine.sync import indexer, sync
from pondpool.service import autosync
from pondpool.service.app import open_recall
from tests.service.fronts import PATIENCE, Process, Serve, eventually
from tests.support.history import write_session
from tests.support.shell import pondpool, pondpool_json

HOLD = """
import sys
from contextlib import ExitStack
from pondpool.config import load_config
from pondpool.engine.archive import locks
held = ExitStack()
for name in sys.argv[1:]:
    held.enter_context(getattr(locks, name)(load_config().places.data))
print(flush=True)
input()
"""


@contextmanager
def holder(*names, stopped=True):
    """Another process holds these locks, as a command does that was stopped by Ctrl-Z."""
    command = [sys.executable, "-c", HOLD, *names]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        if stopped:
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
        try:
            yield process.pid
        finally:
            process.kill()


@pytest.fixture
def behind(history, config):
    sync(config)
    write_session(history, "pots", ["now for the celadon"])


def test_commands_name_a_stopped_holder(behind):
    with holder("syncing", "writing") as pid:
        answer = pondpool_json("search", "kiln")
        assert (
            answer["partial"] and f"stale, as importing waits for pid {pid}" in answer["notes"][0]
        )
        assert f"pid {pid}" in " ".join(pondpool("status").stdout.split())
        assert f"kill -CONT {pid}" in pondpool("doctor", expect=1).stdout
        with Process("sync") as waiter:
            eventually(lambda: f"waiting for pid {pid}, which was stopped" in waiter.log)
            os.kill(pid, signal.SIGKILL)
            assert waiter.process.wait(PATIENCE) == 0
    assert "celadon" in pondpool("search", "celadon").stdout


@pytest.mark.parametrize("lock", ["writing", "owning_index", "holding_catalog"])
def test_a_sync_that_will_not_wait_gives_up_behind_any_stopped_holder(behind, config, lock):
    with holder(lock) as pid:
        assert sync(config, wait=False).blocked_by == Holder(pid, is_stopped=True)
    assert locks.stopped_holder(config.places.data) is None  # though its pid is still in the file
    assert sync(config, wait=False).messages == 1


def test_a_slice_ends_behind_a_holder_that_runs(behind, config):
    with holder("writing", stopped=False) as pid:
        assert sync(config, seconds=0.1).blocked_by == Holder(pid)
        assert locks.stopped_holder(config.places.data) is None


def test_a_wait_for_the_vectors_names_their_holder(config, caplog):
    def wait():
        with locks.embedding(config.places.data):
            pass

    with holder("embedding") as pid:
        (waiter := threading.Thread(target=wait)).start()
        eventually(lambda: f"waiting for pid {pid}" in caplog.text)
    waiter.join()


def test_ctrl_z_leaves_the_indexer_running(behind, config):
    (lock := config.places.data / "locks" / "index").unlink()
    command = [sys.executable, "-m", indexer.__name__]
    env = worker_environment(config)
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env, process_group=0) as helper:
        try:
            os.write(helper.stdin.fileno(), b"\n")
            eventually(lock.exists)
            helper.send_signal(signal.SIGTSTP)
            helper.stdin.close()
            assert helper.wait(10) == 0
        finally:
            helper.kill()


def test_a_service_shows_a_stopped_holder_and_recovers(history):
    with Serve() as serve:
        assert "note:" not in serve.call("pond_search", {"query": "kiln"})
        with holder("syncing", "writing") as pid:
            write_session(history, "pots", ["now for the celadon"])
            eventually(lambda: serve.metric("pondpool_sync_blocked") == 1)
            assert serve.http("GET", "/readyz")[0] == 503
            for tool, arguments in [
                ("pond_sql", {"query": "SELECT count(*) FROM messages"}),
                ("pond_get_session", {"id": "unknown"}),
            ]:
                assert f"stale, as importing waits for pid {pid}" in serve.call(tool, arguments)
        eventually(lambda: serve.metric("pondpool_sync_blocked") == 0)
        assert "now for the" in serve.call("pond_search", {"query": "celadon"})
        assert serve.http("GET", "/readyz")[0] == 200


def pid_of(recall, role):
    return next((w.pid for r in recall.pool.snapshot() if r.role == role for w in r.workers), None)


async def test_the_syncer_is_not_nice_and_is_replaced_if_it_stops(history, monkeypatch):
    monkeypatch.setattr(workers, "_STALL_SECONDS", 2)
    monkeypatch.setattr(autosync, "LATE_SECONDS", 0.2)
    async with open_recall() as recall:
        await recall.call("pond_search", {"query": "kiln"})
        syncer = pid_of(recall, "syncer")
        assert os.getpriority(os.PRIO_PROCESS, syncer) == os.nice(0)
        os.kill(syncer, signal.SIGSTOP)
        write_session(history, "pots", ["now for the celadon"])
        with trio.fail_after(PATIENCE):
            while "may be stale" not in (await recall.call("pond_search", {"query": "kiln"})).text:
                await trio.sleep(0.1)
            while (
                "now for the" not in (await recall.call("pond_search", {"query": "celadon"})).text
            ):
                await trio.sleep(0.1)
        assert pid_of(recall, "syncer") != syncer


async def test_hybrid_answers_by_words_when_the_embedder_does_not(history, monkeypatch):
    hybrid = {"query": "kiln", "mode": "hybrid"}
    async with open_recall(load_config({"vector": {"enabled": True}})) as recall:
        await recall.call("pond_search", hybrid)
        embedder = pid_of(recall, "embedder")
        assert os.getpriority(os.PRIO_PROCESS, embedder) == os.nice(0)
        monkeypatch.setattr(workers, "_MEANING_PATIENCE_SECONDS", 0.2)
        os.kill(embedder, signal.SIGSTOP)
        reply = await recall.call("pond_search", hybrid)
        os.kill(embedder, signal.SIGCONT)
    assert "cone six" in reply.text and "search by meaning did not answer" in reply.text
