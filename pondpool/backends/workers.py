"""The built-in engine as a backend. Each call carries its scope, which the engine enforces."""

from functools import partial
from typing import TypeVar, cast

import trio
from msgspec.structs import replace

from pondpool.config import Config
from pondpool.config.load import worker_environment
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import with_notes
from pondpool.contract.operations import Operation
from pondpool.contract.requests import SearchRequest, SqlRequest
from pondpool.contract.rows import Answer
from pondpool.contract.scope import EVERYTHING, Scope
from pondpool.pool import DeadlineExceeded, Overloaded, Pool, PoolError, Unavailable, WorkerSpec

A = TypeVar("A")

_SYNCER_IDLE_SECONDS = 15
_EMBEDDER_IDLE_SECONDS = 60
_STALL_SECONDS = 15
_NICE_STALL_SECONDS = 300  # a busy machine may leave a nice process without CPU for long
_MEANING_PATIENCE_SECONDS = 10
_UNASKED_PATIENCE_SECONDS = 2  # where the caller named no mode
_BULK_MESSAGES = 200
_BY_WORDS = "This searched by words only: search by meaning did not answer. Try again for both."


def workers(config: Config) -> list[WorkerSpec]:
    on_demand = partial(
        WorkerSpec,
        command=jobs.WORKER_COMMAND,
        env=worker_environment(config),
        min_workers=0,
        calls_per_worker=1,
        idle_seconds=config.pool.idle_seconds,
        max_rss_bytes=config.pool.rss_limit_mib << 20,
        max_line_bytes=512 << 20,  # a whole transcript, or SQL's rows up to their own limit
    )
    soon = min(config.pool.idle_seconds, _SYNCER_IDLE_SECONDS)
    return [
        on_demand(
            "reader",
            min_workers=1,
            max_workers=config.pool.readers,
            calls_per_worker=4,
            scales_to_zero=True,
        ),
        on_demand("sql", max_workers=2),
        # Others wait for these two, and a process that is nice once cannot take it back.
        on_demand("syncer", idle_seconds=soon, stall_seconds=_STALL_SECONDS),
        on_demand("embedder", idle_seconds=_EMBEDDER_IDLE_SECONDS, stall_seconds=_STALL_SECONDS),
        on_demand("backfill", nice=19, idle_seconds=soon, stall_seconds=_NICE_STALL_SECONDS),
    ]


class WorkersBackend:
    """Sends each operation to a worker of the role that it declares."""

    def __init__(self, config: Config, pool: Pool) -> None:
        self._config = config
        self._pool = pool
        self._backlog = 0

    async def run(
        self, operation: Operation[A], scope: Scope = EVERYTHING, client: str = "pondpool"
    ) -> A:
        match operation:
            case SearchRequest() if operation.needs_vectors and self._config.vector.enabled:
                return cast(A, await self._search_by_meaning(operation, scope, client))
            case jobs.Embed():
                role = "backfill" if self._backlog > _BULK_MESSAGES else operation.worker
                self._backlog = await self.run_on(role, operation, scope, client)
                return cast(A, self._backlog)
        return await self.run_on(operation.worker, operation, scope, client)

    async def run_on(self, role: str, operation: Operation[A], scope: Scope, client: str) -> A:
        try:
            result = await self._pool.call(
                role,
                operation.name,
                jobs.as_arguments(operation, scope),
                caller=client,
                timeout=operation.deadline or self._config.pool.call_timeout_seconds,
            )
        except PoolError as error:
            ran_too_long = isinstance(error, DeadlineExceeded) and not error.queued
            if ran_too_long and isinstance(operation, SqlRequest):
                raise operation.timed_out() from error
            raise as_recall_error(error) from error
        return jobs.answer_in(result.structured_content, operation)

    async def _search_by_meaning(self, request: SearchRequest, scope: Scope, client: str) -> Answer:
        """An answer by words is better than none. The embedder goes on loading for the next."""
        patience = _MEANING_PATIENCE_SECONDS if request.mode else _UNASKED_PATIENCE_SECONDS
        with trio.move_on_after(patience):
            try:
                return await self.run_on("embedder", request, scope, client)
            except RecallError as error:
                if error.code not in ("timeout", "overloaded", "unavailable"):
                    raise
        return with_notes(await self.run(replace(request, mode="fts"), scope, client), _BY_WORDS)


def as_recall_error(error: PoolError) -> RecallError:
    match error:
        case Overloaded():
            return RecallError("overloaded", f"{error}; try again in a moment")
        case DeadlineExceeded():
            return RecallError("timeout", f"{error}; try again, or ask for less")
        case Unavailable():
            return RecallError("unavailable", f"{error}; `pondpool doctor` looks for the cause")
    return RecallError("internal", str(error))
