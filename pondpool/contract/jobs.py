"""The operations that pondpool runs for itself, and how any operation travels to a worker."""

import sys
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Operation
from pondpool.contract.reports import ArchiveStats, SyncReport, Watch
from pondpool.contract.rows import Transcript
from pondpool.contract.scope import Caller, Guest, Scope, Share
from pondpool.contract.tools import TOOLS
from pondpool.contract.usage import UsageRequest
from pondpool.contract.views import VIEWS

A = TypeVar("A")

# -P: a `pondpool` folder in the working directory must not be taken for this package.
WORKER_COMMAND = (sys.executable, "-P", "-m", "pondpool.engine.worker")

_SLICE_DEADLINE = 3600  # a slice may end in a merge or a rebuild, which takes minutes


class Transcribe(Operation[Transcript], frozen=True):
    """Read a session with its tool bodies."""

    name = "transcribe"
    worker = "sql"  # not a reader: it can be large, and only an exit surely gives memory back

    session_id: str


class FindKey(Operation[str | None], frozen=True):
    """Find the key under which the host keeps the caller's session."""

    name = "findkey"

    caller: Caller


class FindShare(Operation[Share | None], frozen=True):
    """Find what a guest is kept to. The answer is None if nobody shares its key."""

    name = "findshare"

    guest: Guest


class FindMissing(Operation[tuple[str, ...]], frozen=True):
    """Find the ids of OpenClaw's sessions below `roots` that are not among those `held`."""

    name = "findmissing"

    roots: tuple[str, ...]
    held: tuple[str, ...]
    before: int
    """A session that first spoke after this time cannot be held yet."""
    skipped: tuple[str, ...] = ()
    """The kinds of session, such as `cron`, that are left out on purpose."""


class Sync(Operation[SyncReport], frozen=True):
    """Import for a short while: from the `changed` paths, or else from every source."""

    name = "sync"
    worker = "syncer"
    writes = True

    changed: tuple[str, ...] | None = None
    seconds: float = 5

    @property
    def deadline(self) -> float:
        return _SLICE_DEADLINE


class ListWatches(Operation[tuple[Watch, ...]], frozen=True):
    """List the folders to watch. There are none where the backend syncs by itself."""

    name = "listwatches"
    worker = "syncer"


class Embed(Operation[int], frozen=True):
    """Fill in vectors for a short while. The answer is how many are still missing."""

    name = "embed"
    worker = "embedder"
    writes = True

    seconds: float = 0.25  # a search by meaning waits behind one slice

    @property
    def deadline(self) -> float:
        return _SLICE_DEADLINE


class Measure(Operation[ArchiveStats], frozen=True):
    """Count what the archive holds."""

    name = "measure"


_JOBS = (Transcribe, FindKey, FindShare, FindMissing, Sync, ListWatches, Embed, Measure)
_ALL: list[type[Operation[Any]]] = [*TOOLS, UsageRequest, *VIEWS, *_JOBS]
WORKER_OPERATIONS = {kind.name: kind for kind in _ALL}


def as_arguments(operation: Operation[Any], scope: Scope) -> dict[str, Any]:
    """The arguments of the worker's tool that has the operation's name."""
    return {"operation": msgspec.to_builtins(operation), "scope": msgspec.to_builtins(scope)}


def from_arguments(name: str, arguments: Mapping[str, Any]) -> tuple[Operation[Any], Scope]:
    operation = msgspec.convert(arguments["operation"], WORKER_OPERATIONS[name])
    return operation, msgspec.convert(arguments["scope"], Scope)


def answer_in(content: Any, operation: Operation[A]) -> A:
    """Read a worker's `structuredContent`, which holds an answer or an error."""
    if "error" in content:
        raise RecallError(**content["error"])
    answer: A = msgspec.convert(content["answer"], operation.answer_type())
    return answer
