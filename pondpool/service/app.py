"""The nursery that holds a running pondpool, and the one path that every call takes."""

import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import attrs
import trio

from pondpool.backends.base import Backend
from pondpool.backends.choice import Choice, choose
from pondpool.backends.pond.relay import Relay
from pondpool.config import Config, ConfigError, load_config
from pondpool.config.settings import Mode
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import IMPORTING, noting_absence, partial_note, with_notes
from pondpool.contract.requests import Request
from pondpool.contract.rows import SearchAnswer
from pondpool.contract.scope import EVERYTHING, Caller, Scope
from pondpool.contract.tools import TOOLS, Tool
from pondpool.policy.scope import as_guest, narrow, parse_caller
from pondpool.pool import Event, Pool, WorkerSpec, open_pool
from pondpool.recall import Reply, Steps
from pondpool.service.autosync import AutoSync
from pondpool.service.companions import NAMES, Companions
from pondpool.service.logs import log_pool_event
from pondpool.service.metrics import Metrics
from pondpool.service.tasks import open_background

logger = logging.getLogger(__name__)


@attrs.frozen(kw_only=True)
class Client:
    """What a connection, rather than a call, says of who is asking."""

    name: str = "operator"  # the queue is fair between names
    scope: Scope = EVERYTHING
    gateway: bool = False  # every call must name its caller
    folder: str | None = None
    relay: object = None  # what another pondpool, calling for its own client, added to the call


OPERATOR = Client()
_STUCK = partial_note("importing has stopped; `pondpool doctor` says why")
_LABELS = frozenset([*(tool.name for tool in TOOLS), *NAMES])


@asynccontextmanager
async def open_recall(
    config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None,
) -> AsyncIterator["Recall"]:
    """Start the workers and keep the archive current, until the block ends.

    `config` is a `Config`, a mapping shaped like `config.toml`, or the path of such a file.
    """
    if not trio.lowlevel.in_trio_task():
        raise RuntimeError("open_recall runs on trio: use trio.run, in a thread if under asyncio")
    if isinstance(config, str | os.PathLike):
        config = load_config(file=Path(config))
    elif not isinstance(config, Config):
        config = load_config(config)
    choice = choose(config)
    specs = _workers(config, choice.mode)
    steps = Steps(config)
    metrics = Metrics(choice.mode, [spec.role for spec in specs])

    def on_event(event: Event) -> None:
        metrics.observe_event(event)
        log_pool_event(event)

    async with (
        open_pool(specs, on_event=on_event, queue_limit=config.pool.queue_limit) as pool,
        open_background() as background,
    ):
        recall = Recall(config, choice, steps, pool, metrics)
        background.start_soon(recall.autosync.run)
        try:
            yield recall
        finally:
            recall.companions.close()


class Recall:
    """Made by `open_recall`. Any number of tasks may call it at once."""

    def __init__(
        self, config: Config, choice: Choice, steps: Steps, pool: Pool, metrics: Metrics
    ) -> None:
        self.config = config
        self.choice = choice
        self.pool = pool
        self.metrics = metrics
        self.backend = _backend(config, pool, choice.mode)
        self.companions = Companions(config, self.backend)
        self.autosync = AutoSync(config, self.backend, metrics)
        self._steps = steps
        metrics.follow(pool.snapshot, self.autosync.stats)

    @property
    def tools(self) -> tuple[Tool, ...]:
        return (*TOOLS, *self.companions.tools)

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        caller: Caller | Mapping[str, Any] | None = None,
        *,
        client: Client = OPERATOR,
    ) -> Reply:
        """Run one tool. A failure is a `Reply` too, with `is_error` set."""
        started = trio.current_time()
        label = tool if tool in _LABELS else "unknown"
        try:
            known = parse_caller(caller) if client.gateway or caller is not None else None
            reply = await self._answer(tool, arguments or {}, known, client)
        except RecallError as error:
            reply = self._steps.refuse(error)
        except trio.Cancelled:
            self.metrics.observe_cancellation(label)
            raise
        except Exception as error:
            logger.exception("%s failed", label)
            bug = f"a bug in pondpool ({type(error).__name__}); its log says where"
            reply = self._steps.refuse(RecallError("internal", bug))
        if self.choice.mode == "builtin" and _hints_at_damage(reply):
            self.autosync.request_full_sync()
        seconds = trio.current_time() - started
        self.metrics.observe_call(label, reply, seconds)
        logger.debug("%s: %s in %.1f ms", label, reply.code or "ok", seconds * 1000)
        return reply

    async def reconfigure(self, config: Config) -> None:
        """Roll the workers onto `config`, failing no call. If that raises, the old one stays."""
        mode = self.choice.mode
        if (wanted := choose(config).mode) != mode:
            raise ConfigError(f"going from the {mode} to the {wanted} backend needs a restart")
        steps = Steps(config)
        await self.pool.roll(_workers(config, mode))
        self.config, self._steps = config, steps
        self.backend = _backend(config, self.pool, mode)
        self.companions = Companions(config, self.backend)  # calls in hand keep the old ones
        self.autosync.switch(config, self.backend)

    async def _answer(
        self, tool: str, arguments: Mapping[str, Any], caller: Caller | None, client: Client
    ) -> Reply:
        steps, backend = self._steps, self.backend
        relay = None if client.relay is None else Relay.parse(client.relay)
        base = narrow(client.scope, relay.scope) if relay else client.scope

        async def reach_of(request: Request | None = None) -> Scope:
            await self.autosync.wait_for_first_sync()
            stored_key = await backend.stored_key(caller) if caller else None
            guest = as_guest(caller, stored_key) if caller else None
            share = await backend.share_of(guest) if guest else None
            return steps.scope(base, caller, stored_key, request, share)

        if self.companions.handles(tool, gateway=client.gateway):
            return await self.companions.call(tool, arguments, caller, reach_of)
        request = steps.parse(
            tool, arguments, gateway=client.gateway, caller=caller, folder=client.folder
        )
        request = relay.adjust(request) if relay else request
        scope = await reach_of(request)
        asker = (caller.session_key or caller.session_id) if caller and client.gateway else None
        caveats = self._caveats()
        with noting_absence(caveats):
            answer = await backend.answer(request, scope, client=asker or client.name)
        return steps.present(request, with_notes(answer, *caveats), scope, caller)

    def _caveats(self) -> list[str]:
        """What the service knows, and a backend cannot, of why an answer may lack something."""
        if self.autosync.is_starting:
            return [IMPORTING]
        if reason := self.autosync.stale_reason:
            return [partial_note(reason)]
        return [_STUCK] if self.autosync.is_stuck else []


def _hints_at_damage(reply: Reply) -> bool:
    is_bare = isinstance(reply.answer, SearchAnswer) and not reply.answer.searchable
    return is_bare or reply.code == "unavailable" or reply.is_partial


def _workers(config: Config, mode: Mode) -> list[WorkerSpec]:
    if mode == "builtin":
        from pondpool.backends import workers

        return workers.workers(config)
    from pondpool.backends.pond import backend

    return backend.workers(config, mode)


def _backend(config: Config, pool: Pool, mode: Mode) -> Backend:
    if mode == "builtin":
        from pondpool.backends.workers import WorkersBackend

        return WorkersBackend(config, pool)
    from pondpool.backends.pond.backend import PondBackend

    return PondBackend(config, pool, mode)
