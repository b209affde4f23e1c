"""What a built-in worker can be asked to do. A job is the arguments of the tool that it names."""

import sys
from typing import Any, get_args

import msgspec

from pondpool.contract.requests import Request
from pondpool.contract.scope import Caller, Guest, Scope

# -P: a `pondpool` folder in the working directory must not be taken for this package.
WORKER_COMMAND = (sys.executable, "-P", "-m", "pondpool.engine.worker")

# A query stops itself at its time limit. Its worker is killed only if that has failed.
SQL_GRACE_SECONDS = 1


class Job(msgspec.Struct, frozen=True, tag=str.lower, tag_field="job"):
    @property
    def tool(self) -> str:
        return str(self.__struct_config__.tag)

    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = msgspec.to_builtins(self)
        return arguments


class Ask(Job, frozen=True):
    request: Request
    scope: Scope

    @property
    def tool(self) -> str:
        """The public tool's name, which the pool's metrics then carry."""
        return str(self.request.__struct_config__.tag)


class Transcribe(Job, frozen=True):
    session_id: str
    scope: Scope


class FindKey(Job, frozen=True):
    caller: Caller


class FindShare(Job, frozen=True):
    guest: Guest


class Sync(Job, frozen=True):
    changed: tuple[str, ...] | None
    seconds: float


class ListWatches(Job, frozen=True):
    pass


class Embed(Job, frozen=True):
    seconds: float


class Measure(Job, frozen=True):
    pass


AnyJob = Ask | Transcribe | FindKey | FindShare | Sync | ListWatches | Embed | Measure

WORKER_TOOLS = tuple(
    kind.__struct_config__.tag
    for kind in (*get_args(Request), *get_args(AnyJob))
    if kind is not Ask
)
