"""Compaction and atoms, as the service offers them. Neither loads until it is used."""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
import trio

from pondpool.config import Config
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Operation
from pondpool.contract.requests import SessionRequest
from pondpool.contract.rows import Relayed
from pondpool.contract.scope import EVERYTHING, Scope
from pondpool.contract.tools import (
    ATOM_TOOLS,
    TOOLS,
    Compact,
    ExtractAtoms,
    RetrieveAtoms,
    RunEnded,
    Tools,
)
from pondpool.policy.scope import operator_scope
from pondpool.recall import Backend

if TYPE_CHECKING:
    from pondpool.atoms.extraction import Extracted
    from pondpool.atoms.store import Atom, Store
    from pondpool.compaction import Compactor

T = TypeVar("T")


class Companions:
    """A backend that runs the companions' tools, and passes all else to the one it wraps."""

    def __init__(self, config: Config, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        # A thread each, so that a busy atom store never holds up a turn.
        self._compacting = trio.CapacityLimiter(1)
        self._storing = trio.CapacityLimiter(1)
        self._store: Store | None = None
        self._store_lock = threading.Lock()

    @property
    def tools(self) -> Tools:
        atoms: Tools = (*ATOM_TOOLS, RunEnded) if self._config.atoms.enabled else ()
        return (*TOOLS, *atoms, Compact)

    async def run(
        self, operation: Operation[Any], scope: Scope = EVERYTHING, client: str = "pondpool"
    ) -> Any:
        match operation:
            case Compact():
                limiter = self._compacting
                return await trio.to_thread.run_sync(self._compact, operation, limiter=limiter)
            case RunEnded():
                # Subagents' runs end too. No text goes back, so the caller's scope does not matter.
                extracted = await self._extract(operation, operator_scope(sources=["openclaw"]))
                return Relayed(f"score {extracted.score:g}; atoms: {len(extracted.atoms)}")
            case ExtractAtoms() | RetrieveAtoms():
                return Relayed(await self._advise(operation, scope))
        return await self._backend.run(operation, scope, client)

    def close(self) -> None:
        with self._store_lock:
            if self._store is not None:
                self._store.close()

    @cached_property
    def _compactor(self) -> "Compactor":
        from pondpool.compaction import Compactor

        return Compactor(self._config)

    def _compact(self, request: Compact) -> Relayed:
        result = self._compactor.compact(
            request.messages,
            request.budget,
            session_id=request.session_id,
            save=request.save,
            folder=Path(request.folder) if request.folder else None,
            force=request.force,
            overflowed=request.overflowed,
        )
        return Relayed(msgspec.json.encode(result).decode())

    async def _advise(self, request: ExtractAtoms | RetrieveAtoms, scope: Scope) -> str:
        from pondpool.atoms import answers

        settings = self._config.atoms
        if isinstance(request, ExtractAtoms):
            extracted = await self._extract(request, scope)
            return answers.show_extraction(extracted, settings.min_session_score)
        atoms = await self._retrieve(request.query, request.k or settings.top_k, scope)
        return answers.show_atoms(atoms, scope.label)

    async def _extract(self, request: ExtractAtoms | RunEnded, scope: Scope) -> "Extracted":
        from pondpool.atoms.extraction import extract

        await self._backend.run(jobs.Sync())  # the turn that just ended may not be archived yet
        transcript = await self._backend.run(jobs.Transcribe(request.session_id), scope)
        succeeded = request.succeeded if isinstance(request, RunEnded) else None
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
            await self._backend.run(SessionRequest(session_id, limit=1), scope, client="atoms")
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
