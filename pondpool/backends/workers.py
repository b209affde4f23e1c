"""The built-in engine as a backend. Each job carries its reach, which the engine enforces."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from pondpool.backends.failures import as_recall_error
from pondpool.config import Config
from pondpool.config.handover import worker_environment
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import with_notes
from pondpool.contract.reports import ArchiveStats, SyncReport, Watch
from pondpool.contract.requests import Request, SearchRequest, SqlRequest
from pondpool.contract.rows import Answer
from pondpool.contract.scope import Caller, Guest, Scope, Share
from pondpool.contract.transcript import Transcript
from pondpool.pool import DeadlineExceeded, Pool, PoolError, WorkerSpec

_SYNC_SLICE_SECONDS = 5
_EMBED_SLICE_SECONDS = 0.25  # a search by meaning waits behind one slice
_SYNCER_IDLE_SECONDS = 15
_EMBEDDER_IDLE_SECONDS = 60
_STALL_SECONDS = 15
_NICE_STALL_SECONDS = 300  # a busy machine may leave a nice process without CPU for long
_HOUSEKEEPING_SECONDS = 3600  # a slice may end in a merge or a rebuild, which takes minutes
_MEANING_PATIENCE_SECONDS = 10
_BULK_MESSAGES = 200
_MOST_KEYS = 1024
_HOUSEKEEPING = "pondpool"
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
        on_demand("reader", min_workers=1, max_workers=config.pool.readers, calls_per_worker=4),
        on_demand("sql", max_workers=2),
        # Others wait for these two, and a process that is nice once cannot take it back.
        on_demand("syncer", idle_seconds=soon, stall_seconds=_STALL_SECONDS),
        on_demand("embedder", idle_seconds=_EMBEDDER_IDLE_SECONDS, stall_seconds=_STALL_SECONDS),
        on_demand("backfill", nice=19, idle_seconds=soon, stall_seconds=_NICE_STALL_SECONDS),
    ]


class WorkersBackend:
    def __init__(self, config: Config, pool: Pool) -> None:
        self.pool = pool
        self._config = config
        self._keys: dict[tuple[str | None, ...], str] = {}
        self._backlog = 0

    async def stored_key(self, caller: Caller) -> str | None:
        if caller.session_id is None:
            return None
        session = (caller.agent_id, caller.session_key, caller.session_id)
        if session in self._keys:
            return self._keys[session]
        key: str | None = await self._do("reader", jobs.FindKey(caller), str | None, str(session))
        if key is not None:  # a session never moves to another key
            if len(self._keys) >= _MOST_KEYS:
                self._keys.clear()
            self._keys[session] = key
        return key

    async def share_of(self, guest: Guest) -> Share | None:
        job = jobs.FindShare(guest)
        share: Share | None = await self._do("reader", job, Share | None, guest.key)
        return share

    async def answer(self, request: Request, scope: Scope, *, client: str) -> Answer:
        role, timeout, has_vectors = "reader", None, self._config.vector.enabled
        if isinstance(request, SqlRequest):
            role, timeout = "sql", request.timeout_seconds + jobs.SQL_GRACE_SECONDS
        elif isinstance(request, SearchRequest) and request.needs_vectors and has_vectors:
            return await self._search_by_meaning(request, scope, client)
        answer: Answer = await self._do(role, jobs.Ask(request, scope), Answer, client, timeout)
        return answer

    async def transcript(self, session_id: str, scope: Scope) -> Transcript:
        # Not on a reader: it can be large, and memory is surely given back only by an exit.
        found: Transcript = await self._do("sql", jobs.Transcribe(session_id, scope), Transcript)
        return found

    async def watches(self) -> Sequence[Watch]:
        folders: list[Watch] = await self._do("syncer", jobs.ListWatches(), list[Watch])
        return folders

    async def sync(self, changed: Sequence[str] | None = None) -> SyncReport:
        job = jobs.Sync(None if changed is None else tuple(changed), _SYNC_SLICE_SECONDS)
        report: SyncReport = await self._do(
            "syncer", job, SyncReport, seconds=_HOUSEKEEPING_SECONDS
        )
        return report

    async def embed(self) -> int:
        if not self._config.vector.enabled:
            return 0
        role = "backfill" if self._backlog > _BULK_MESSAGES else "embedder"
        job = jobs.Embed(_EMBED_SLICE_SECONDS)
        backlog: int = await self._do(role, job, int, seconds=_HOUSEKEEPING_SECONDS)
        self._backlog = backlog
        return backlog

    async def stats(self) -> ArchiveStats:
        stats: ArchiveStats = await self._do("reader", jobs.Measure(), ArchiveStats)
        return stats

    async def _search_by_meaning(self, request: SearchRequest, scope: Scope, client: str) -> Answer:
        """An answer by words is better than none. The embedder goes on loading for the next."""
        with trio.move_on_after(_MEANING_PATIENCE_SECONDS):
            try:
                answer: Answer = await self._do(
                    "embedder", jobs.Ask(request, scope), Answer, client
                )
                return answer
            except RecallError as error:
                if error.code not in ("timeout", "overloaded", "unavailable"):
                    raise
        by_words = jobs.Ask(replace(request, mode="fts"), scope)
        found: Answer = await self._do("reader", by_words, Answer, client)
        return with_notes(found, _BY_WORDS)

    async def _do(
        self,
        role: str,
        job: jobs.Job,
        returns: Any,
        client: str = _HOUSEKEEPING,
        seconds: float | None = None,
    ) -> Any:
        try:
            result = await self.pool.call(
                role,
                job.tool,
                job.arguments(),
                caller=client,
                timeout=seconds or self._config.pool.call_timeout_seconds,
            )
        except PoolError as error:
            if isinstance(error, DeadlineExceeded) and not error.queued:
                match job:
                    case jobs.Ask(request=SqlRequest() as query):
                        raise query.timed_out() from error
            raise as_recall_error(error) from error
        text = getattr(result.content[0], "text", "")
        if result.is_error:
            raise RecallError.parse(text)
        return _decoder(returns).decode(text)


_decoder = cache(msgspec.json.Decoder)
