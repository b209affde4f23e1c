"""pond as a backend: the workers that it needs, and which way each request goes."""

import math
import time
from collections import Counter
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import msgspec
import trio

from pondpool.backends import peer
from pondpool.backends.pond import adapters, binary, losses
from pondpool.backends.pond.connection import ROLE, Connection, as_our_error
from pondpool.backends.pond.directory import Directory
from pondpool.backends.pond.read import Reader
from pondpool.backends.pond.refusal import refuse_the_impossible
from pondpool.backends.pond.search import Search
from pondpool.backends.pond.sync import Outcome, known_losses, last_sync
from pondpool.backends.pond.user_sql import run_sql
from pondpool.backends.workers import WorkersBackend
from pondpool.config import Config, ConfigError
from pondpool.config.load import worker_environment
from pondpool.config.settings import Mode
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import noting_absence, with_notes
from pondpool.contract.operations import Operation, Tool
from pondpool.contract.reports import ArchiveStats, Problem, SourceStats, SyncReport
from pondpool.contract.requests import (
    MessageRequest,
    SearchRequest,
    SessionRequest,
    SqlRequest,
)
from pondpool.contract.rows import Noted
from pondpool.contract.scope import EVERYTHING, Scope, Share
from pondpool.policy import keys
from pondpool.policy.redaction import Redactor
from pondpool.policy.scope import source_matches
from pondpool.pool import Pool, PoolError, WorkerSpec

_HOST = "host"  # the role that reads OpenClaw's own list of sessions
_HOUSEKEEPING = "pondpool"
_SYNC_POLL_SECONDS = 0.2
_COUNT_SECONDS = 60  # counting scans the store, which may be far away


def workers(config: Config, mode: Mode) -> list[WorkerSpec]:
    pond = partial(
        WorkerSpec,
        ROLE,
        idle_seconds=config.pool.idle_seconds,
        max_line_bytes=512 << 20,  # an export of up to 100 MiB, escaped
        answers_pings_while_busy=True,
        dial_seconds=config.pond.start_timeout_seconds,
    )
    host = WorkerSpec(
        _HOST,
        command=jobs.WORKER_COMMAND,
        env=worker_environment(config),
        min_workers=0,
        idle_seconds=config.pool.idle_seconds,
    )
    if mode == "url":
        try:
            return [pond(url=_url(config), headers=config.pond.headers, calls_per_worker=32), host]
        except ValueError as error:
            raise ConfigError(f"pond.headers: {error}") from None
    program = str(binary.locate(config).path)
    minutes = str(int(config.pond.sync_interval_minutes))
    serve = [program, "serve", "--transport", "stdio", "--with-sync", "--sync-every", minutes]
    managed = pond(
        command=[*serve, *binary.bootstrap_arguments(config)],
        extra_command=[program, "mcp"],
        env=binary.environment(config),
        nice=19,
        max_workers=config.pool.readers,
        max_rss_bytes=config.pool.rss_limit_mib << 20,
    )
    return [managed, host]


def _url(config: Config) -> str:
    url = config.pond.url or ""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise ConfigError("pond.url must be an address such as http://127.0.0.1:9797/mcp")


class _Tally(msgspec.Struct):
    """How much pond holds of one source."""

    source_agent: str
    session_count: int
    message_count: int


class PondBackend:
    """The server of the `pond` role as a backend. It may turn out to be another pondpool."""

    def __init__(self, config: Config, pool: Pool, mode: Mode) -> None:
        self._pool = pool
        self._config = config
        self._is_managed = mode == "managed"
        self._redactor = Redactor(config.redaction.patterns)
        self._directory = Directory()
        self._host = WorkersBackend(config, pool)
        self._reported_sync = time.time()
        self._has_synced = False
        self._tallies: list[_Tally] = []
        self._counted_at = -math.inf
        self._compared: Outcome | None = None
        self._losses = known_losses(config) if self._is_managed else []

    async def run(
        self, operation: Operation[Any], scope: Scope = EVERYTHING, client: str = _HOUSEKEEPING
    ) -> Any:
        match operation:
            case jobs.FindKey():
                return await self._stored_key(operation, client)
            case jobs.FindShare():
                return Share()  # pond does not say who spoke, so no session is surely the guest's
            case jobs.ListWatches():
                return ()
            case jobs.Embed():
                return 0
        pond = self._connection(client)
        if await self._is_peer():  # which fails if the server cannot start
            return await peer.Peer(pond, self._redactor).run(operation, scope)
        with noting_absence(notes := [losses.NOTE] if self._losses else []):
            answer = await self._run_on_pond(pond, operation, scope)
        return with_notes(answer, *notes) if isinstance(answer, Noted) else answer

    async def _run_on_pond(self, pond: Connection, operation: Operation[Any], scope: Scope) -> Any:
        if isinstance(operation, Tool):
            refuse_the_impossible(operation)
        reader = Reader(pond, self._directory, self._redactor, scope)
        match operation:
            case SearchRequest():
                search = Search(pond, self._directory, self._redactor, scope, operation)
                return await search.answer()
            case SessionRequest():
                return await reader.page(operation)
            case MessageRequest():
                return await reader.thread(operation)
            case SqlRequest():
                return await run_sql(pond, operation, scope)
            case jobs.Transcribe(session_id):
                return await reader.transcript(session_id)
            case jobs.Sync():
                return await self._follow_sync()
            case jobs.Measure():
                return await self._stats()
        raise RecallError("invalid", f"the backend is pond, which has no {operation.name}")

    async def _stored_key(self, job: jobs.FindKey, client: str) -> str | None:
        caller = job.caller
        agent = caller.agent_id or keys.agent_of(caller.session_key or "")
        key = await self._archived_key(caller.session_id or "")
        # Two agents can use one id, and pond keeps only the first.
        if key is None or (agent and keys.agent_of(key) not in (None, agent.lower())):
            return await self._host.run_on(_HOST, job, EVERYTHING, client)
        return key

    async def _follow_sync(self) -> SyncReport:
        """Say how pond's own syncing goes. It is unfinished until a first run has ended."""
        if not self._is_managed:
            return SyncReport()
        outcome = last_sync(self._config)
        if (
            outcome
            and outcome.finished_at
            and outcome.finished_at.timestamp() > self._reported_sync
        ):
            report = outcome.report(await self._find_losses(outcome))
            self._reported_sync = outcome.finished_at.timestamp()
            self._has_synced, self._counted_at = True, -math.inf
            return report
        if not self._has_synced:
            await trio.sleep(_SYNC_POLL_SECONDS)
        return SyncReport(unfinished=not self._has_synced)

    async def _find_losses(self, outcome: Outcome) -> list[Problem]:
        """Compare ids with OpenClaw's, once for each of pond's syncs."""
        if outcome != self._compared and not outcome.error:
            await self._directory.refresh(self._connection(_HOUSEKEEPING), max_age=0)
            adapter = adapters.enabled(self._config).get("openclaw", {})
            job = jobs.FindMissing(
                roots=tuple(adapters.folders(self._config, adapter)),
                held=tuple(self._directory.entries),
                before=int(outcome.began * 1000),
                skipped=tuple(map(str, adapter.get("skip_kinds", ()))),
            )
            missing = await self._host.run_on(_HOST, job, EVERYTHING, _HOUSEKEEPING)
            losses.note_sessions(self._config, missing)
            self._compared = outcome
        self._losses = known_losses(self._config)
        return self._losses

    async def _stats(self) -> ArchiveStats:
        if trio.current_time() > self._counted_at + _COUNT_SECONDS:
            self._tallies = await self._connection(_HOUSEKEEPING).select(
                _Tally,
                "SELECT source_agent, count(DISTINCT session_id) AS session_count,"
                " count(*) AS message_count FROM messages GROUP BY source_agent",
            )
            self._counted_at = trio.current_time()
        sessions, messages = Counter[str](), Counter[str]()
        for tally in self._tallies:
            harness = tally.source_agent.partition("/")[0]
            sessions[harness] += tally.session_count
            messages[harness] += tally.message_count
        outcome = last_sync(self._config) if self._is_managed else None
        when = None
        if outcome and outcome.finished_at and not outcome.error:
            when = outcome.finished_at.timestamp()
        return ArchiveStats(
            sources=tuple(
                SourceStats(s, sessions[s], messages[s], 0, when) for s in sorted(sessions)
            ),
            importing=self._is_managed and not self._has_synced,
            problems=tuple(await self._find_losses(outcome) if outcome else ()),
        )

    def _connection(self, client: str) -> Connection:
        return Connection(self._pool, client, self._config.pool.call_timeout_seconds)

    async def _is_peer(self) -> bool:
        try:
            return await self._pool.server_name(ROLE) == peer.SERVER_NAME
        except PoolError as error:
            raise as_our_error(error) from error

    async def _archived_key(self, session_id: str) -> str | None:
        if await self._is_peer():
            request = SessionRequest(session_id, limit=1, tools="none")
            try:
                session = (await self.run(request, client=session_id)).session
            except RecallError as error:
                if error.code in ("not_found", "invalid"):
                    return None
                raise
        else:
            await self._directory.learn(self._connection(session_id), [session_id])
            entry = self._directory.entries.get(session_id)
            session = entry.as_row() if entry else None
        if session is None or session.session_id != session_id:
            return None
        is_openclaw = source_matches(["openclaw"], session.source_agent)
        return session.project if is_openclaw and keys.is_whole(session.project) else None
