"""Starting, restarting and stopping workers, on a mock clock."""

from itertools import pairwise

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from pondpool.pool import (
    DialFailed,
    ExitReason,
    Unavailable,
    WorkerExited,
    WorkerReady,
    WorkerSpec,
    WorkerState,
    open_pool,
)
from tests.pool.fakes import Fleet, ask, gather


def states(pool):
    return [worker.state for worker in pool.snapshot()[0].workers]


def reasons(events):
    return [event.reason for event in events.of(WorkerExited)]


def gaps(fleet):
    return [later - earlier for earlier, later in pairwise(fleet.starts)]


@pytest.mark.parametrize(("method", "failed_at"), [("initialize", 10), ("tools/list", 19)])
async def test_each_dial_step_gets_ten_seconds(autojump_clock, fleet, events, method, failed_at):
    fleet.delays["initialize"] = 9
    fleet.ignored.add(method)
    async with open_pool([fleet.spec()], on_event=events.append) as pool:
        with pytest.raises(Unavailable, match=f"did not answer {method} in 10 s"):
            await ask(pool)
        assert trio.current_time() == failed_at
        assert len(events.of(DialFailed)) == 1
        assert not fleet.open


async def test_a_slow_handshake_within_both_deadlines_succeeds(autojump_clock, fleet, events):
    fleet.delays = {"initialize": 9.5, "tools/list": 4.75}  # which has two pages
    async with open_pool([fleet.spec()], on_event=events.append) as pool:
        await pool.wait_ready()
    assert events[0] == WorkerReady("w", 0, None, start_seconds=19, respawn_seconds=None)


async def test_failed_starts_back_off_from_half_a_second_to_thirty(autojump_clock, fleet):
    fleet.broken = True
    async with open_pool([fleet.spec()]):
        await trio.sleep(600)
    for gap, base in zip(gaps(fleet), [0.5, 1, 2, 4, 8, 16] + [24] * 30, strict=False):
        assert base <= gap <= base * 1.25
    assert len(set(gaps(fleet))) > 20, "no jitter"


async def test_a_handshake_resets_nothing_and_an_answer_does(autojump_clock, fleet):
    async with open_pool([fleet.spec()]) as pool:
        for _ in range(4):
            await pool.wait_ready()
            fleet.servers[-1].die()
            await wait_all_tasks_blocked()
        await ask(pool)
        fleet.servers[-1].die()
        await wait_all_tasks_blocked()
        fleet.servers[-1].die()
        await wait_all_tasks_blocked()
        await pool.wait_ready()
    for gap, base in zip(gaps(fleet), [0.5, 1, 2, 4, 0, 0.5], strict=True):
        assert base <= gap <= base * 1.25


async def test_a_proved_worker_restarts_at_once_but_at_most_twice_a_second(
    autojump_clock, fleet, events
):
    async with open_pool([fleet.spec()], on_event=events.append) as pool:
        for _ in range(6):
            await ask(pool)
            fleet.servers[-1].die()
            await wait_all_tasks_blocked()
        await pool.wait_ready()
    assert fleet.starts[1:] == [0, 0, 1, 1, 2, 2]
    assert [e.respawn_seconds for e in events.of(WorkerReady)] == [None, 0, 0, 1, 0, 1, 0]


async def test_a_long_quiet_life_proves_a_worker(autojump_clock, fleet):
    async with open_pool([fleet.spec()]):
        await trio.sleep(3600)
        fleet.servers[0].die()
        await wait_all_tasks_blocked()
    assert fleet.starts == [0, 3600]


async def test_calls_outwait_a_short_outage_and_fail_fast_in_a_long_one(autojump_clock, fleet):
    async with open_pool([fleet.spec()]) as pool:
        await ask(pool)
        fleet.broken = True
        fleet.servers[-1].die()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ask, pool)
            await trio.sleep(1)
            fleet.broken = False

        fleet.broken = True
        fleet.servers[-1].die()
        with pytest.raises(Unavailable, match="out of order"):
            await ask(pool)
        asked_at = trio.current_time()
        with pytest.raises(Unavailable, match="out of order"):
            await ask(pool)
        assert trio.current_time() == asked_at
        [role] = pool.snapshot()
        assert not role.healthy
        assert "out of order" in role.last_error

        fleet.broken = False
        await trio.sleep(30)
        await ask(pool)
        assert pool.snapshot()[0].healthy


async def test_a_broken_role_leaves_the_others_serving(autojump_clock, fleet):
    async with open_pool([Fleet(broken=True).spec("bad"), fleet.spec()]) as pool:
        with pytest.raises(Unavailable, match="the bad worker could not start"):
            await pool.wait_ready()
        assert await ask(pool)


async def test_a_worker_that_misses_pings_is_replaced(autojump_clock, fleet, events):
    fleet.ignored.add("ping")
    async with open_pool([fleet.spec(ping_seconds=2)], on_event=events.append):
        await trio.sleep(7.9)
        assert reasons(events) == []
        await trio.sleep(0.2)
        assert reasons(events) == [ExitReason.UNRESPONSIVE]


async def test_a_long_call_is_no_missed_ping(autojump_clock, fleet):
    fleet.ignored.add("ping")
    async with open_pool([fleet.spec()]) as pool:
        assert (await ask(pool, sleep=500, timeout=600))["server"] == 0


async def test_workers_start_on_demand_and_idle_out(autojump_clock, fleet, events):
    spec = fleet.spec(max_workers=3, calls_per_worker=1, idle_seconds=30)
    async with open_pool([spec], on_event=events.append) as pool:
        answers = await gather(*(ask(pool, sleep=1) for _ in range(9)))
        assert {answer["server"] for answer in answers} == {0, 1, 2}
        assert trio.current_time() == 3
        for _ in range(31):  # a trickle of calls keeps no extra worker alive
            await ask(pool, sleep=1)
        assert reasons(events) == [ExitReason.IDLE] * 2
        assert [server.number for server in fleet.open] == [0]


async def test_a_role_can_rest_with_no_worker(autojump_clock, fleet):
    async with open_pool([fleet.spec(min_workers=0, idle_seconds=0)]) as pool:
        await pool.wait_ready()
        assert not fleet.servers
        assert pool.snapshot()[0].healthy
        for _ in range(3):
            await ask(pool)
        await trio.sleep(1)
        assert not fleet.open


async def test_rolling_under_load_fails_and_replays_no_call(autojump_clock, fleet, events):
    fleet.delays["initialize"] = 2
    spec = fleet.spec(min_workers=2, max_workers=3, calls_per_worker=2)

    async def load(pool):
        for _ in range(30):
            await ask(pool, "append", sleep=0.7)

    async with open_pool([spec], on_event=events.append) as pool, trio.open_nursery() as nursery:
        for _ in range(8):
            nursery.start_soon(load, pool)
        await trio.sleep(5)
        await pool.roll()
        await trio.sleep(1)
        assert reasons(events) == [ExitReason.ROLLED] * 3
        assert all(server.number > 2 for server in fleet.open)
    assert len(fleet.calls) == 240


async def test_a_roll_that_cannot_start_keeps_the_old_workers(autojump_clock, fleet):
    async with open_pool([fleet.spec()]) as pool:
        await pool.wait_ready()
        with pytest.raises(Unavailable, match="out of order"):
            await pool.roll([Fleet(broken=True).spec()])
        await trio.sleep(100)
        assert states(pool) == [WorkerState.READY]
        assert (await ask(pool))["server"] == 0
        await pool.roll([fleet.spec("added")])
        assert (await ask(pool))["server"] == 1
        assert await ask(pool, role="added")


async def test_drain_finishes_what_it_holds_and_takes_no_more(autojump_clock, fleet):
    async with open_pool([fleet.spec(calls_per_worker=1)]) as pool:
        *held, _, late = await gather(
            ask(pool, sleep=2), ask(pool, sleep=2), pool.drain(), ask(pool)
        )
        assert [answer["server"] for answer in held] == [0, 0]
        assert isinstance(late, Unavailable)
        await pool.drain()


@pytest.mark.parametrize("state", ["backoff", "starting", "ready", "draining"])
async def test_stop_is_idempotent_in_every_state(autojump_clock, fleet, state):
    fleet.delays["initialize"] = 5 if state == "starting" else 0
    async with open_pool([fleet.spec(min_workers=int(state != "draining"))]) as pool:

        async def stop_thrice():
            await trio.sleep(0.1)
            if state == "backoff":
                fleet.servers[0].die()
            elif state == "draining":
                await pool.roll()
            await trio.sleep(0.1)
            assert states(pool) == [state]
            await gather(pool.stop(), pool.stop())
            assert not fleet.open
            await pool.stop()

        held, _ = await gather(ask(pool, sleep=50), stop_thrice())
        assert isinstance(held, Unavailable)
        assert trio.current_time() == pytest.approx(0.2)
        await trio.sleep(100)
        assert len(fleet.servers) == 1, "a pending restart went ahead"
        assert states(pool) == []
        for attempt in (ask(pool), pool.wait_ready(), pool.roll()):
            with pytest.raises(Unavailable, match="stopped"):
                await attempt


async def test_leaving_by_error_or_cancellation_stops_the_workers(autojump_clock, fleet):
    with pytest.raises(KeyError):
        async with open_pool([fleet.spec()]) as pool:
            await pool.wait_ready()
            raise KeyError
    with trio.move_on_after(1):
        async with open_pool([fleet.spec()]) as pool:
            await ask(pool, sleep=50)
    assert len(fleet.servers) == 2
    assert not fleet.open


async def test_a_failing_hook_is_logged_and_harms_nothing(autojump_clock, fleet, caplog):
    async with open_pool([fleet.spec()], on_event=lambda event: 1 / 0) as pool:
        assert await ask(pool)
    assert "on_event failed on WorkerReady" in caplog.text


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "exactly one"),
        ({"command": ["a"], "url": "http://127.0.0.1/"}, "exactly one"),
        ({"command": "a b"}, "list of arguments"),
        ({"command": ["a"], "min_workers": 2}, "above max_workers"),
        ({"command": ["a"], "calls_per_worker": 0}, "calls_per_worker"),
        ({"url": "http://127.0.0.1/", "headers": {"Key": "hunter2\nX: y"}}, "header Key"),
        ({"url": "http://127.0.0.1/", "headers": {"Key: hunter2": ""}}, "header's name"),
    ],
)
def test_a_bad_spec_is_refused(options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint) as caught:
        WorkerSpec("w", **options)
    assert "hunter2" not in str(caught.value)
