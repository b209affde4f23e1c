"""Real children, on the real clock."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import trio

from bench.processes import alive
from pondpool.pool import (
    CallRefused,
    CallReplayed,
    DeadlineExceeded,
    DialFailed,
    ExitReason,
    Noise,
    Unavailable,
    WorkerExited,
    WorkerReady,
    WorkerSpec,
    WorkerStderr,
    open_pool,
)
from tests.pool.fakes import ask, gather
from tests.support.waiting import eventually_async

CHILD = [sys.executable, "-IS", str(Path(__file__).with_name("child.py"))]


def spec(*habits, **options):
    return WorkerSpec("w", command=[*CHILD, *habits], **options)


@pytest.fixture(autouse=True)
def nothing_is_left():
    me = psutil.Process()
    before = set(me.children(recursive=True))
    yield
    assert set(me.children(recursive=True)) <= before


async def test_kill_9_under_load_fails_no_call(events):
    async with open_pool([spec(calls_per_worker=10)], on_event=events.append) as pool:

        async def load(client):
            while len(events.of(WorkerReady)) < 4:
                assert (await ask(pool, echo={"client": client}, sleep=0.01))["client"] == client

        async with trio.open_nursery() as nursery:
            for client in range(10):
                nursery.start_soon(load, client)
            for generation in (1, 2, 3):
                await eventually_async(
                    lambda n=generation: (
                        len(events.of(WorkerReady)) == n
                        and pool.snapshot()[0].workers[0].answered > 50
                    )
                )
                os.kill(events.of(WorkerReady)[-1].pid, signal.SIGKILL)
        exits = [(event.reason, event.exit_code) for event in events.of(WorkerExited)]
    assert exits == [(ExitReason.CRASHED, -9)] * 3
    assert events.of(CallReplayed)


SUPERVISOR = """
import sys, trio
from pondpool.pool import WorkerSpec, open_pool

async def main():
    async with open_pool([WorkerSpec("w", command=sys.argv[1:])]) as pool:
        await pool.wait_ready()
        print("ready", flush=True)
        await trio.sleep_forever()

trio.run(main)
"""


async def test_kill_9_of_the_supervisor_leaves_no_descendant():
    command = [sys.executable, "-c", SUPERVISOR, *CHILD, "stubborn", "parent"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as supervisor:
        assert supervisor.stdout.readline() == b"ready\n"
        tree = psutil.Process(supervisor.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in tree]
        supervisor.kill()
    await eventually_async(lambda: not alive(tree))


async def test_a_dead_worker_s_children_go_with_it():
    async with open_pool([spec("parent")]) as pool:
        worker = psutil.Process((await ask(pool))["pid"])
        [grandchild] = worker.children()  # it holds the worker's stdout open
        worker.kill()
        assert (await ask(pool))["pid"] != worker.pid
        await eventually_async(lambda: not alive([grandchild]))


async def test_a_child_that_answers_once_and_exits_is_seen_and_restarted(events):
    async with open_pool([spec("answer-once")], on_event=events.append) as pool:
        assert len({(await ask(pool))["pid"] for _ in range(3)}) == 3
        await eventually_async(lambda: len(events.of(WorkerExited)) == 3)
        assert {(e.reason, e.exit_code) for e in events.of(WorkerExited)} == {("crashed", 0)}


async def test_a_crash_before_the_handshake_gives_its_exit_code_and_stderr(events):
    async with open_pool([spec("crash")], on_event=events.append) as pool:
        with pytest.raises(Unavailable, match=r"exited with code 1.*cannot open") as caught:
            await ask(pool)
        assert not pool.snapshot()[0].healthy
    assert (caught.value.exit_code, caught.value.stderr_tail) == (1, "cannot open the store")
    assert events.of(DialFailed)[0].exit_code == 1


async def test_a_missing_binary_is_named(tmp_path):
    async with open_pool([WorkerSpec("w", command=[str(tmp_path / "absent")])]) as pool:
        with pytest.raises(Unavailable, match=r"No such file.*absent"):
            await ask(pool)


async def test_a_call_that_kills_its_worker_says_how():
    async with open_pool([spec()]) as pool:
        with pytest.raises(Unavailable, match="lost during append: it exited with code 3") as e:
            await ask(pool, "append", exit=3)
    assert e.value.stderr_tail == "going down"


async def test_banners_and_invalid_utf8_are_skipped_and_counted(events):
    async with open_pool([spec("banner")], on_event=events.append) as pool:
        noise = b'\xff\xfe\n{"level":"info"}\n[1]\n\n'
        assert await ask(pool, noise=noise.hex())
    assert [event.size for event in events.of(Noise)] == [8, 10, 2, 16, 3]
    assert len(events.of(WorkerReady)) == 1


async def test_an_oversized_or_garbled_answer_fails_its_own_call_promptly(events):
    async with open_pool([spec(max_line_bytes=1 << 20)], on_event=events.append) as pool:
        large, oversized, garbled, small = await gather(
            ask(pool, pad=200_000), ask(pool, pad=3 << 20), ask(pool, garble=1), ask(pool)
        )
    assert len(large["pad"]) == 200_000
    assert "over the limit of 1048576" in str(oversized)
    assert "malformed" in str(garbled)
    assert small["pid"] == large["pid"]


async def test_arguments_that_cannot_be_sent_fail_their_own_call():
    async with open_pool([spec()]) as pool:
        first = await ask(pool)
        for value in ("\ud800", object()):
            with pytest.raises(CallRefused, match="not valid MCP"):
                await ask(pool, echo={"value": value})
        assert await ask(pool) == first


async def test_cancelling_a_large_call_leaves_the_framing_whole():
    async with open_pool([spec()]) as pool:
        worker = psutil.Process((await ask(pool))["pid"])
        worker.suspend()
        with trio.move_on_after(0.2):
            await ask(pool, ignored="x" * 1_000_000)
        worker.resume()
        assert (await ask(pool))["pid"] == worker.pid


async def test_a_flood_on_stderr_does_not_block_the_child(events):
    async with open_pool([spec("chatty")], on_event=events.append) as pool:
        await ask(pool)
    assert events.of(WorkerStderr) == [WorkerStderr("w", 0, "a log line")] * 20_000


@pytest.mark.parametrize(("habit", "code"), [("polite", 0), ("lingering", -15), ("stubborn", -9)])
async def test_stop_closes_stdin_then_sends_term_then_kill(events, habit, code):
    async with open_pool([spec(habit)], on_event=events.append) as pool:
        await pool.wait_ready()
    assert [(e.reason, e.exit_code) for e in events.of(WorkerExited)] == [("stopped", code)]


async def test_a_worker_that_overruns_a_deadline_is_killed():
    async with open_pool([spec("stubborn")]) as pool:
        worker = psutil.Process((await ask(pool))["pid"])
        with pytest.raises(DeadlineExceeded):
            await ask(pool, sleep=600, timeout=0.1)
        await eventually_async(lambda: not alive([worker]))
        os.kill((await ask(pool))["pid"], signal.SIGKILL)  # spare the test a stubborn stop


async def test_a_frozen_worker_is_replaced_and_its_call_replayed(events):
    frozen = spec(ping_seconds=0.4, answers_pings_while_busy=True)
    async with open_pool([frozen], on_event=events.append) as pool:
        pid = (await ask(pool))["pid"]
        os.kill(pid, signal.SIGSTOP)
        assert (await ask(pool))["pid"] != pid
    assert events.of(WorkerExited)[0].reason is ExitReason.UNRESPONSIVE


async def test_a_worker_over_its_memory_limit_is_drained_and_replaced(events):
    limited = spec(max_rss_bytes=60 << 20, ping_seconds=0.5)
    async with open_pool([limited], on_event=events.append) as pool:
        slow, greedy = await gather(ask(pool, "append", sleep=1), ask(pool, grow=80 << 20))
        await eventually_async(lambda: events.of(WorkerExited))
        assert slow["pid"] == greedy["pid"] != (await ask(pool))["pid"]
    assert events.of(WorkerExited)[0].reason is ExitReason.MEMORY


async def test_a_child_gets_its_niceness_and_few_variables(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    async with open_pool([spec(nice=19, env={"GIVEN": "1"})]) as pool:
        answer = await ask(pool, describe=True)
    assert answer["nice"] == 19
    assert {"GIVEN", "HOME", "PATH"} <= set(answer["env"])
    assert "SOME_API_KEY" not in answer["env"]


async def test_a_child_turns_nice_on_all_its_threads_once_it_has_shaken_hands():
    async with open_pool([spec("threads", nice=19)]) as pool:
        assert await pool.server_name("w") == f"nice {os.nice(0)}"
        threads = psutil.Process(pool.snapshot()[0].workers[0].pid).threads()
        assert [os.getpriority(os.PRIO_PROCESS, thread.id) for thread in threads] == [19] * 4


async def test_a_child_that_makes_no_progress_is_replaced_and_a_slow_one_is_not(events):
    async with open_pool([spec(stall_seconds=0.5)], on_event=events.append) as pool:
        first = (await ask(pool))["pid"]
        assert (await ask(pool, spin=1))["pid"] == first
        os.kill(first, signal.SIGSTOP)
        with trio.fail_after(10):
            assert (await ask(pool))["pid"] != first
    assert events.of(WorkerExited)[0].reason is ExitReason.UNRESPONSIVE


async def test_kills_of_starting_workers_fail_no_call():
    async def kill_three_as_they_start(pool):
        killed = {None}
        for _ in range(3):
            await eventually_async(lambda: {w.pid for w in pool.snapshot()[0].workers} - killed)
            killed.add(pid := pool.snapshot()[0].workers[0].pid)
            os.kill(pid, signal.SIGKILL)

    async with open_pool([spec("slow")]) as pool:
        answer, _ = await gather(ask(pool), kill_three_as_they_start(pool))
    assert answer["pid"]


async def test_a_call_outlasts_five_kills_and_no_more(events):
    async with open_pool([spec()], on_event=events.append) as pool:
        with pytest.raises(Unavailable, match="killed by signal 9"):
            await ask(pool, killed=True)
    assert len(events.of(CallReplayed)) == 5


async def test_workers_beyond_the_minimum_can_run_another_command():
    mixed = spec("first", extra_command=[*CHILD, "extra"], max_workers=2, calls_per_worker=1)
    async with open_pool([mixed]) as pool, trio.open_nursery() as nursery:
        assert (await ask(pool, describe=True))["habits"] == ["first"]
        nursery.start_soon(lambda: ask(pool, sleep=600))
        await eventually_async(lambda: pool.snapshot()[0].workers[0].calls)
        assert (await ask(pool, describe=True))["habits"] == ["extra"]
        nursery.cancel_scope.cancel()
