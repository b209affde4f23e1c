"""The built-in engine in this process, for commands that answer once and end."""

import threading
import time
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar, cast

import msgspec

from pondpool.config import Config
from pondpool.config.load import worker_environment
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Operation
from pondpool.contract.requests import SqlRequest
from pondpool.contract.scope import EVERYTHING, Scope

if TYPE_CHECKING:
    from pondpool.engine.engine import Engine

A = TypeVar("A")


class LocalBackend:
    """A backend that blocks and never suspends, so it needs no event loop.

    SQLite cannot interrupt a long function call. Only with `sql_in_child` is a query therefore
    sure to end at its deadline.
    """

    def __init__(self, config: Config, *, sql_in_child: bool = True) -> None:
        self._config = config
        self._sql_in_child = sql_in_child

    @cached_property
    def engine(self) -> "Engine":
        from pondpool.engine.engine import Engine

        return Engine(self._config)

    async def run(self, operation: Operation[A], scope: Scope = EVERYTHING, client: str = "") -> A:
        if isinstance(operation, SqlRequest) and self._sql_in_child:
            return cast(A, jobs.answer_in(self._ask_child(operation, scope), operation))
        return self.engine.run(operation, scope)

    def _ask_child(self, request: SqlRequest, scope: Scope) -> object:
        import subprocess

        params = {"name": request.name, "arguments": jobs.as_arguments(request, scope)}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        started = time.monotonic()
        with subprocess.Popen(
            jobs.WORKER_COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=worker_environment(self._config),
            start_new_session=True,  # Ctrl-C is ours; the child ends when its stdin closes
        ) as child:
            assert child.stdin and child.stdout
            deadline = threading.Timer(request.deadline, child.kill)
            deadline.start()
            try:
                child.stdin.write(msgspec.json.encode(call) + b"\n")
                child.stdin.flush()
                line = child.stdout.readline()
            finally:
                deadline.cancel()
                child.kill()
        if line.endswith(b"\n"):
            return msgspec.json.decode(line)["result"]["structuredContent"]
        if time.monotonic() - started >= request.timeout_seconds:
            raise request.timed_out()
        raise RecallError("unavailable", "the query's process died, perhaps for lack of memory")
