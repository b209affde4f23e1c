"""Calls to pond on behalf of one client, with its errors turned into ours."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import attrs
import msgspec
from mcp_types import CallToolResult

from pondpool.backends.pond import codec
from pondpool.backends.workers import as_recall_error
from pondpool.contract.errors import Code, RecallError
from pondpool.pool import CallRefused, Pool, PoolError

ROLE = "pond"
# A query stops itself at its time limit. pond is killed only if that has failed.
_SQL_GRACE_SECONDS = 5
_CODES: dict[int, Code] = {
    -32602: "invalid",
    -32010: "invalid",
    -32012: "not_found",
    -32014: "unavailable",
    -32015: "unavailable",
}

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
        try:
            return await self.pool.call(
                ROLE, tool, given, caller=self.client, timeout=seconds, meta=meta
            )
        except PoolError as error:
            raise _ours(error) from error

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
        try:
            result = await self.pool.read(ROLE, uri, caller=self.client, timeout=self.seconds)
        except PoolError as error:
            raise _ours(error) from error
        return "".join(getattr(content, "text", "") for content in result.contents)


def text_of(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if block.type == "text")


def _ours(error: PoolError) -> RecallError:
    if isinstance(error, CallRefused):
        return RecallError(_CODES.get(error.code, "internal"), f"pond: {error}")
    return as_recall_error(error)
