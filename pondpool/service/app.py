"""The nursery that holds a running pondpool, and the object that takes its calls."""

import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import trio

from pondpool.backends import workers
from pondpool.backends.choice import Choice, choose
from pondpool.config import Config, ConfigError, load_config
from pondpool.config.settings import Mode
from pondpool.contract.errors import RecallError
from pondpool.contract.rows import SearchAnswer
from pondpool.contract.scope import Caller
from pondpool.contract.tools import ALL_TOOLS, Tools
from pondpool.policy.redaction import Redactor
from pondpool.pool import Event, Pool, WorkerSpec, WorkerStderr, open_pool
from pondpool.recall import OPERATOR, Backend, Client, Pipeline, Reply
from pondpool.service.autosync import AutoSync
from pondpool.service.companions import Companions
from pondpool.service.logs import log_pool_event
from pondpool.service.metrics import Metrics
from pondpool.service.tasks import open_background

__all__ = ["OPERATOR", "Client", "Recall", "open_recall"]

logger = logging.getLogger(__name__)


_LABELS = frozenset(tool.name for tool in ALL_TOOLS)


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
    Redactor(config.redaction.patterns)  # a bad pattern is refused before any worker starts
    metrics = Metrics(choice.mode, [spec.role for spec in specs])

    def on_event(event: Event) -> None:
        metrics.observe_event(event)
        log_pool_event(event)
        if choice.mode == "managed" and isinstance(event, WorkerStderr):
            from pondpool.backends.pond import losses

            losses.note_log_line(config, event.line)

    async with (
        open_pool(specs, on_event=on_event, queue_limit=config.pool.queue_limit) as pool,
        open_background() as background,
    ):
        recall = Recall(config, choice, pool, metrics)
        background.start_soon(recall.autosync.run)
        try:
            yield recall
        finally:
            recall.close()


class Recall:
    """Made by `open_recall`. Any number of tasks may call it at once."""

    def __init__(self, config: Config, choice: Choice, pool: Pool, metrics: Metrics) -> None:
        self.config = config
        self.choice = choice
        self.pool = pool
        self.metrics = metrics
        self._backend = Companions(config, _backend(config, pool, choice.mode))
        self.autosync = AutoSync(config, self._backend, metrics)
        self.pipeline = Pipeline(config, self._backend, self.autosync.caveats, self._backend.tools)
        metrics.follow(pool.snapshot, self.autosync.stats)

    @property
    def tools(self) -> Tools:
        """The tools to list."""
        return tuple(tool for tool in self._backend.tools if not tool.for_host)

    def offers(self, name: str, client: Client) -> bool:
        return self.pipeline.offers(name, client)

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
            reply = await self.pipeline.call(tool, arguments, caller, client)
        except trio.Cancelled:
            self.metrics.observe_cancellation(label)
            raise
        except Exception as error:
            logger.exception("%s failed", label)
            bug = f"a bug in pondpool ({type(error).__name__}); its log says where"
            reply = self.pipeline.refuse(RecallError("internal", bug))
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
        backend = Companions(config, _backend(config, self.pool, mode))
        pipeline = Pipeline(config, backend, self.autosync.caveats, backend.tools)
        await self.pool.roll(_workers(config, mode))
        # Calls in hand keep the old ones.
        self.config, self._backend, self.pipeline = config, backend, pipeline
        self.autosync.switch(config, backend)

    def close(self) -> None:
        self._backend.close()


def _hints_at_damage(reply: Reply) -> bool:
    is_bare = isinstance(reply.answer, SearchAnswer) and not reply.answer.searchable
    return is_bare or reply.code == "unavailable" or reply.is_partial


def _workers(config: Config, mode: Mode) -> list[WorkerSpec]:
    if mode == "builtin":
        return workers.workers(config)
    from pondpool.backends.pond import backend

    return backend.workers(config, mode)


def _backend(config: Config, pool: Pool, mode: Mode) -> Backend:
    if mode == "builtin":
        return workers.WorkersBackend(config, pool)
    from pondpool.backends.pond.backend import PondBackend

    return PondBackend(config, pool, mode)
