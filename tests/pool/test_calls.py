"""Queueing, deadlines, cancellation and replay, on a mock clock."""

import json
import random

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from pondpool.pool import (
    CallDispatched,
    CallRefused,
    CallReplayed,
    DeadlineExceeded,
    ExitReason,
    Overloaded,
    PoolError,
    Unavailable,
    WorkerExited,
    open_pool,
)
from tests.pool.fakes import ask, gather


async def test_calls_share_one_connection_and_get_their_own_answers(autojump_clock, fleet):
    async with open_pool([fleet.spec(calls_per_worker=10)]) as pool:
        answers = await gather(*(ask(pool, name=str(n), sleep=10 - n) for n in range(10)))
    assert [answer["name"] for answer in answers] == list("0123456789")
    assert (len(fleet.servers), trio.current_time()) == (1, 10)


async def test_meta_reaches_the_worker(autojump_clock, fleet):
    async with open_pool([fleet.spec()]) as pool:
        result = await pool.call("w", "read", meta={"app/caller": {"key": "k"}})
    assert json.loads(result.content[0].text)["meta"] == {"app/caller": {"key": "k"}}


async def test_an_error_or_a_malformed_answer_costs_one_call(autojump_clock, fleet):
    async with open_pool([fleet.spec()]) as pool:
        refused, babbled, fine = await gather(ask(pool, refuse=1), ask(pool, babble=1), ask(pool))
        with pytest.raises(ValueError, match="no role 'x'; the pool has w"):
            await ask(pool, role="x")
    assert (str(refused), refused.code, refused.data) == ("no such thing", -32012, {"field": "id"})
    assert isinstance(babbled, CallRefused)
    assert fine["server"] == 0


async def test_callers_take_turns(autojump_clock, fleet, events):
    async with open_pool([fleet.spec(calls_per_worker=1)], on_event=events.append) as pool:
        await pool.wait_ready()
        names = ["a1", "a2", "a3", "a4", "b1", "b2", "c1"]
        await gather(*(ask(pool, name=name, caller=name[0], sleep=1) for name in names))
    assert [name for name, *_ in fleet.calls] == ["a1", "a2", "b1", "c1", "a3", "b2", "a4"]
    assert [event.wait_seconds for event in events.of(CallDispatched)] == list(range(7))


async def test_a_full_queue_sheds_its_greediest_caller(autojump_clock, fleet):
    async with open_pool([fleet.spec(calls_per_worker=1)], queue_limit=2) as pool:
        await pool.wait_ready()
        outcomes = await gather(*(ask(pool, caller=caller, sleep=1) for caller in "aaaabc"))
    shed = [isinstance(outcome, Overloaded) for outcome in outcomes]
    assert shed == [False, False, True, True, False, True]


async def test_the_snapshot_shows_load_and_waiting(autojump_clock, fleet):
    async with open_pool([fleet.spec(calls_per_worker=2)]) as pool:

        async def look():
            await trio.sleep(3)
            return repr(pool), pool.snapshot()[0]

        *_, (text, role) = await gather(*(ask(pool, sleep=5) for _ in range(5)), look())
        assert text == "<Pool: 1 busy, 0 idle, 3 queued>"
        assert (role.queued, role.oldest_wait_seconds, role.workers[0].calls) == (3, 3, 2)
        assert repr(pool) == "<Pool: 0 busy, 1 idle, 0 queued>"


async def test_time_in_the_queue_kills_no_worker(autojump_clock, fleet):
    async with open_pool([fleet.spec(calls_per_worker=1)]) as pool:
        _, patient, hasty = await gather(
            ask(pool, sleep=9), ask(pool, sleep=9, timeout=10), ask(pool, timeout=5)
        )
    assert patient["server"] == 0
    assert isinstance(hasty, DeadlineExceeded)
    assert hasty.queued


async def test_a_deadline_kills_the_worker_and_never_counts_against_bystanders(
    autojump_clock, fleet, events
):
    async with open_pool([fleet.spec()], on_event=events.append) as pool:

        async def overrun_often():
            for _ in range(5):
                with pytest.raises(DeadlineExceeded, match="more than 2 s"):
                    await ask(pool, sleep=99, timeout=2)

        bystander, _ = await gather(ask(pool, sleep=3), overrun_often())
        assert bystander["server"] == 5
        assert [event.reason for event in events.of(WorkerExited)] == [ExitReason.DEADLINE] * 5


@pytest.mark.parametrize(("tool", "replayed"), [("read", True), ("put", True), ("append", False)])
async def test_only_a_call_that_is_safe_to_repeat_is_replayed(
    autojump_clock, fleet, events, tool, replayed
):
    async with open_pool([fleet.spec()], on_event=events.append) as pool:

        async def kill():
            await trio.sleep(1)
            fleet.servers[0].die()

        outcome, _ = await gather(ask(pool, tool, sleep=2), kill())
    assert isinstance(outcome, Unavailable) != replayed
    assert events.of(CallReplayed) == [CallReplayed("w", tool)] * replayed
    assert len(fleet.calls) == 1 + replayed


async def test_a_poison_call_ends_up_alone_and_fails_alone(autojump_clock, fleet):
    async with open_pool([fleet.spec()]) as pool:
        before, poison, after = await gather(
            ask(pool, name="before", sleep=2),
            ask(pool, name="poison", sleep=1, die=True),
            ask(pool, name="after", sleep=2),
        )
    assert (before["name"], after["name"]) == ("before", "after")
    assert isinstance(poison, Unavailable)
    assert [name for name, *_ in fleet.calls].count("poison") == 3
    assert all(running == [name] for name, _, running in fleet.calls[6:])


@pytest.mark.parametrize("stage", ["dialling", "queued", "running"])
async def test_a_cancelled_call_frees_its_place_and_spares_its_neighbours(
    autojump_clock, fleet, stage
):
    fleet.delays["initialize"] = 2 if stage == "dialling" else 0
    async with open_pool([fleet.spec(calls_per_worker=1 if stage == "queued" else 2)]) as pool:

        async def give_up():
            with trio.move_on_after(1):
                await ask(pool, name="quitter", sleep=5)

        first, _, last = await gather(ask(pool, sleep=3), give_up(), ask(pool))
        assert first["server"] == last["server"] == 0
        assert repr(pool) == "<Pool: 0 busy, 1 idle, 0 queued>"
    assert fleet.cancelled == (["quitter"] if stage == "running" else [])


@pytest.mark.parametrize("seed", range(12))
async def test_nothing_leaks_whatever_happens_in_whatever_order(autojump_clock, fleet, seed):
    rng = random.Random(seed)
    answered = []

    def moment():
        return rng.choice([0, 0.5, 1, 1, 2, 3])  # few values, so that events coincide

    async def client(pool, caller):
        for n in range(25):
            name = f"{caller}/{n}"
            with trio.move_on_after(rng.choice([moment(), 100])):
                try:
                    answer = await ask(
                        pool,
                        rng.choice(["read", "append"]),
                        name=name,
                        caller=caller,
                        sleep=moment(),
                        timeout=rng.choice([2, 60, 60, 60]),
                    )
                except PoolError:
                    await trio.sleep(1)
                else:
                    assert answer["name"] == name
                    answered.append(name)

    async def chaos(pool):
        for _ in range(15):
            await trio.sleep(2 * moment())
            if fleet.open and rng.random() < 0.7:
                rng.choice(fleet.open).die()
            else:
                await pool.roll()

    spec = fleet.spec(min_workers=seed % 3, max_workers=3, calls_per_worker=2, idle_seconds=1)
    async with open_pool([spec], queue_limit=3) as pool:
        await gather(chaos(pool), *(client(pool, caller) for caller in range(8)))
        await trio.sleep(60)
        await wait_all_tasks_blocked()
        assert repr(pool) == f"<Pool: 0 busy, {seed % 3} idle, 0 queued>"
        assert len(fleet.open) == seed % 3
    assert len(answered) > 30
