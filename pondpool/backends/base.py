"""What the service needs of a backend."""

from collections.abc import Sequence
from typing import Protocol

from pondpool.contract.reports import ArchiveStats, SyncReport, Watch
from pondpool.contract.requests import Request
from pondpool.contract.rows import Answer
from pondpool.contract.scope import Caller, Guest, Scope, Share
from pondpool.contract.transcript import Transcript
from pondpool.pool import Pool


class Backend(Protocol):
    """Every method raises `RecallError` and nothing else.

    A backend's module also has `workers(config) -> list[WorkerSpec]`. The service opens one pool
    with those, and builds the backend from `(config, pool)`.
    """

    pool: Pool

    async def stored_key(self, caller: Caller) -> str | None:
        """The key under which the host keeps the caller's `session_id`, if it is known."""

    async def share_of(self, guest: Guest) -> Share | None:
        """What `guest` is kept to, or None if nobody shares its key."""

    async def answer(self, request: Request, scope: Scope, *, client: str) -> Answer:
        """Answer from what is in `scope` alone. The queue is fair between `client`s."""

    async def transcript(self, session_id: str, scope: Scope) -> Transcript:
        """A session with its tool bodies."""

    async def watches(self) -> Sequence[Watch]:
        """The folders to watch; none where the backend syncs by itself."""

    async def sync(self, changed: Sequence[str] | None = None) -> SyncReport:
        """Import for a short while: from the `changed` paths, or else from every source."""

    async def embed(self) -> int:
        """Fill in vectors for a short while, and return how many are still missing."""

    async def stats(self) -> ArchiveStats: ...
