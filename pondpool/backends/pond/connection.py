"""Calls to pond on behalf of one client, with its errors turned into ours."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import attrs
import msgspec
import trio
from mcp_types import CallToolResult

from pondpool.backends.pond import codec
from pondpool.backends.workers import as_recall_error
from pondpool.contract.errors import Code, RecallError
from pondpool.pool import CallRefused, Pool, PoolError, Unavailable

ROLE = "pond"
# A query stops itself at its time limit. pond is killed only if that has failed.
_SQL_GRACE_SECONDS = 5
_CODES: dict[int, Code] = {-32602: "invalid", -32010: "invalid", -32012: "not_found"}
_STORAGE_CODES = (-32014, -32015)
# These have the code of any internal error. The second is the SDK's word for an HTTP error.
_PASSING_WORDS = ("the store failed transiently", "Server returned an error response")
_RETRY_PAUSES = (0.25, 1.0)

T = TypeVar("T")
R = TypeVar("R", bound=msgspec.Struct)


@attrs.frozen
class Connection:
    """The pool, as one client uses it to reach the server."""

    pool: Pool
    client: str
    seconds: float

    async def call(
        self, tool: str, arguments: Mapping[str, Any], meta: Mapping[str, Any] | None = None
    ) -> CallToolResult:
        limit = arguments.get("timeout_seconds")
        seconds = limit + _SQL_GRACE_SECONDS if limit else self.seconds
        given = {name: value for name, value in arguments.items() if value is not None}
        return await _persisting(
            lambda: self.pool.call(
                ROLE, tool, given, caller=self.client, timeout=seconds, meta=meta
            )
        )

    async def answered(self, tool: str, arguments: Mapping[str, Any]) -> CallToolResult:
        """As `call`, but a failure that pond gives as text is raised."""
        result = await self.call(tool, arguments)
        if result.is_error:
            text = text_of(result)
            is_late = re.match(r"query exceeded the \d+s limit", text)
            raise RecallError("timeout" if is_late else "invalid", text)
        return result

    async def select(self, row: type[R], query: str) -> list[R]:
        """Every row of a query of our own, exactly, in no order. Its columns are `row`'s fields."""
        arguments = {
            "query": codec.packed(row, query),
            "timeout_seconds": max(int(self.seconds), 1),
        }
        try:
            return codec.unpacked(row, text_of(await self.answered("pond_sql", arguments)))
        except RecallError as error:
            # pond's words may quote the query or a row, and either may be out of scope.
            if error.code == "timeout":
                raise RecallError("timeout", "pond took too long; narrow the request") from error
            if error.code == "invalid":
                raise RecallError("internal", "pond refused one of pondpool's queries") from error
            raise

    async def read(self, uri: str) -> str:
        result = await _persisting(
            lambda: self.pool.read(ROLE, uri, caller=self.client, timeout=self.seconds)
        )
        return "".join(getattr(content, "text", "") for content in result.contents)


def text_of(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if block.type == "text")


async def _persisting(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try again after a fault that may pass. Every call to pond only reads."""
    pauses = list(_RETRY_PAUSES)
    while True:
        try:
            return await attempt()
        except PoolError as error:
            if not (pauses and _may_pass(error)):
                raise as_our_error(error) from error
        await trio.sleep(pauses.pop(0))


def _may_pass(error: PoolError) -> bool:
    return isinstance(error, CallRefused) and (
        error.code in _STORAGE_CODES or any(words in str(error) for words in _PASSING_WORDS)
    )


def as_our_error(error: PoolError) -> RecallError:
    if _may_pass(error):
        return RecallError("unavailable", f"pond is failing for now; try again later ({error})")
    if isinstance(error, CallRefused):
        return RecallError(_CODES.get(error.code, "internal"), f"pond: {error}")
    if isinstance(error, Unavailable) and "did not answer initialize" in error.reason:
        advice = "if it needs longer to open its store, raise pond.start_timeout_seconds"
        return RecallError("unavailable", f"{error}; {advice}")
    return as_recall_error(error)
