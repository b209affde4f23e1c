"""The built-in worker as a real process, under the real pool."""

import pytest
import trio

from pondpool.backends import workers
from pondpool.contract.errors import RecallError
from pondpool.contract.requests import SqlRequest
from pondpool.contract.scope import EVERYTHING
from pondpool.pool import WorkerExited, open_pool

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
# One function call, which SQLite cannot interrupt.
UNSTOPPABLE = "SELECT instr(printf('%.9000000c', 'a'), printf('%.4000000c', 'a') || 'b')"


async def select(backend, query, seconds=600):
    request = SqlRequest(query, timeout_seconds=seconds)
    return (await backend.run(request, EVERYTHING, client="test")).rows


async def test_a_cancelled_query_stops_and_its_worker_serves_on(config):
    events = []
    async with open_pool(workers.workers(config), on_event=events.append) as pool:
        backend = workers.WorkersBackend(config, pool)
        await select(backend, "SELECT 1")
        with trio.move_on_after(0.5):
            await select(backend, ENDLESS)
        assert await select(backend, "SELECT 2", seconds=100) == ((2,),)
        assert not [event for event in events if isinstance(event, WorkerExited)]


async def test_a_query_that_cannot_be_interrupted_costs_its_worker(config):
    async with open_pool(workers.workers(config)) as pool:
        backend = workers.WorkersBackend(config, pool)
        await select(backend, "SELECT 1")
        with pytest.raises(RecallError, match="timeout: the query exceeded the 1s limit"):
            await select(backend, UNSTOPPABLE, seconds=1)
        assert await select(backend, "SELECT 2") == ((2,),)
