"""Compaction and atoms, as the service offers them. Neither loads until it is used."""

import threading
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
import trio
from msgspec import Meta, Struct

from pondpool.backends.base import Backend
from pondpool.config import Config
from pondpool.contract import atom_tools
from pondpool.contract.arguments import check
from pondpool.contract.errors import RecallError
from pondpool.contract.requests import SessionRequest
from pondpool.contract.scope import Caller, Scope
from pondpool.contract.tools import Tool
from pondpool.policy.budget import bound_text
from pondpool.policy.redaction import count_masks
from pondpool.policy.scope import operator_reach
from pondpool.recall import Reply

if TYPE_CHECKING:
    from pondpool.atoms.extraction import Extracted
    from pondpool.atoms.store import Atom, Store
    from pondpool.compaction import Compactor

T = TypeVar("T")

NAMES = _RETRIEVE, _EXTRACT, _COMPACT, _RUN_ENDED = (
    atom_tools.RETRIEVE.name,
    atom_tools.EXTRACT.name,
    "pondpool_compact",
    "pondpool_run_ended",
)


class _Compact(Struct, frozen=True):
    messages: str
    """As JSON text, which passes through the SDK many times faster than the objects would."""
    budget: Annotated[int, Meta(ge=1, le=2**53)]
    session_id: str
    folder: str | None = None
    save: bool = True
    force: bool = False
    overflowed: bool = False


class _Extract(Struct, frozen=True, forbid_unknown_fields=True):
    session_id: Annotated[str, Meta(min_length=1, max_length=4096)]
    score: Annotated[float, Meta(ge=0, le=1)] | None = None


class _RunEnded(_Extract, frozen=True):
    succeeded: bool | None = None


class Companions:
    def __init__(self, config: Config, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        # A thread each, so that a busy atom store never holds up a turn.
        self._compacting = trio.CapacityLimiter(1)
        self._storing = trio.CapacityLimiter(1)
        self._store: Store | None = None
        self._store_lock = threading.Lock()

    @property
    def tools(self) -> tuple[Tool, ...]:
        return atom_tools.TOOLS if self._config.atoms.enabled else ()

    def handles(self, name: str, *, gateway: bool) -> bool:
        """The two unlisted tools act for the host itself, so only a gateway has them."""
        if name == _COMPACT:
            return gateway
        return name in NAMES and self._config.atoms.enabled and (gateway or name != _RUN_ENDED)

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        caller: Caller | None,
        reach_of: Callable[[], Awaitable[Scope]],
    ) -> Reply:
        if name == _COMPACT:
            request = _parse(name, arguments, _Compact)
            return await trio.to_thread.run_sync(self._compact, request, limiter=self._compacting)
        if name == _RUN_ENDED:
            # Subagents' runs end too. No text goes back, so the caller's reach does not matter.
            ended = _parse(name, arguments, _RunEnded)
            extracted = await self._extract(ended, operator_reach(sources=["openclaw"]))
            return Reply(f"score {extracted.score:g}; atoms: {len(extracted.atoms)}")
        text = await self._answer(name, arguments, await reach_of(), gateway=caller is not None)
        text, truncated = bound_text(text)
        return Reply(text, truncated=truncated, redactions=count_masks(text))

    def close(self) -> None:
        with self._store_lock:
            if self._store is not None:
                self._store.close()

    @cached_property
    def _compactor(self) -> "Compactor":
        from pondpool.compaction import Compactor

        return Compactor(self._config)

    def _compact(self, request: _Compact) -> Reply:
        result = self._compactor.compact(
            request.messages,
            request.budget,
            session_id=request.session_id,
            save=request.save,
            folder=Path(request.folder) if request.folder else None,
            force=request.force,
            overflowed=request.overflowed,
        )
        return Reply(msgspec.json.encode(result).decode())

    async def _answer(
        self, name: str, arguments: Mapping[str, Any], scope: Scope, *, gateway: bool
    ) -> str:
        from pondpool.atoms import answers

        settings = self._config.atoms
        if name == _EXTRACT:
            extracted = await self._extract(_parse(name, arguments, _Extract), scope)
            return answers.show_extraction(extracted, settings.min_session_score)
        values = check(atom_tools.RETRIEVE, arguments, gateway=gateway)
        atoms = await self._retrieve(values["query"], values.get("k", settings.top_k), scope)
        return answers.show_atoms(atoms, scope.label)

    async def _extract(self, request: _Extract, scope: Scope) -> "Extracted":
        from pondpool.atoms.extraction import extract

        await self._backend.sync()  # the turn that has just ended may not be archived yet
        transcript = await self._backend.transcript(request.session_id, scope)
        succeeded = request.succeeded if isinstance(request, _RunEnded) else None
        return await self._with_store(
            lambda store: extract(
                self._config, store, transcript, scope, score=request.score, succeeded=succeeded
            )
        )

    async def _retrieve(self, query: str, k: int, scope: Scope) -> list["Atom"]:
        from pondpool.atoms.store import Store

        hidden: set[str] = set()
        while True:
            search = partial(Store.search, query=query, k=k, scope=scope, hidden=hidden)
            atoms = await self._with_store(search)
            if self._config.archive.deleted == "keep":
                return atoms
            sessions = {atom.session_id for atom in atoms if atom.message_id}
            gone = [session for session in sessions if await self._is_hidden(session, scope)]
            if not gone:
                return atoms
            hidden.update(gone)

    async def _is_hidden(self, session_id: str, scope: Scope) -> bool:
        try:
            await self._backend.answer(SessionRequest(session_id, limit=1), scope, client="atoms")
        except RecallError as error:
            if error.code != "not_found":
                raise
            return True
        return False

    async def _with_store(self, job: Callable[["Store"], T]) -> T:
        def run() -> T:
            from pondpool.atoms.store import Store

            with self._store_lock:
                self._store = self._store or Store(self._config)
                return job(self._store)

        return await trio.to_thread.run_sync(run, limiter=self._storing)


def _parse(name: str, arguments: Mapping[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert(arguments, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RecallError("invalid", f"wrong arguments for {name}: {error}") from None
