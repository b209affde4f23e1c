"""Calls to a child, matched to their answers here, which is cheaper than through the SDK.

The SDK still has the handshake, the pings, and all that a child says unasked.
"""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import attrs
import msgspec
import trio
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import CONNECTION_CLOSED


class _Fault(msgspec.Struct):
    code: int
    message: str
    data: Any = None


class _Reply(msgspec.Struct):
    id: str  # the SDK's are numbers
    method: None = None  # or it is a request of the child's
    result: msgspec.Raw = msgspec.Raw()
    error: _Fault | None = None


@attrs.define
class _Waiter:
    done: trio.Event = attrs.field(factory=trio.Event)
    outcome: str | MCPError = ""


_decode_reply = msgspec.json.Decoder(_Reply).decode


class DirectCalls:
    def __init__(self, write_line: Callable[[bytes], None]) -> None:
        self._write_line = write_line
        self._numbers = count(1)
        self._waiters: dict[str, _Waiter] = {}
        self._is_closed = False

    async def request(self, method: str, params: Mapping[str, Any]) -> str:
        """The result, as JSON. Faults are raised as the SDK raises them."""
        await trio.lowlevel.checkpoint_if_cancelled()
        request_id = f"call-{next(self._numbers)}"
        self._send(id=request_id, method=method, params=params)
        if self._is_closed:
            raise _closed()
        waiter = self._waiters[request_id] = _Waiter()
        try:
            await waiter.done.wait()
        finally:
            if self._waiters.pop(request_id, None):
                self._send(method="notifications/cancelled", params={"requestId": request_id})
        if isinstance(waiter.outcome, MCPError):
            raise waiter.outcome
        return waiter.outcome

    def take(self, line: bytes) -> bool:
        """Whether the line was the answer to one of these calls."""
        try:
            reply = _decode_reply(line)
            result = str(reply.result, "utf-8")
        except (ValueError, RecursionError):
            return False
        if fault := reply.error:
            return self.settle(reply.id, MCPError(fault.code, fault.message, fault.data))
        return bool(result) and self.settle(reply.id, result)

    def settle(self, request_id: object, outcome: str | MCPError) -> bool:
        """Whether a call was waiting under that id."""
        if waiter := self._waiters.pop(str(request_id), None):
            waiter.outcome = outcome
            waiter.done.set()
        return waiter is not None

    def close(self) -> None:
        self._is_closed = True
        for request_id in list(self._waiters):
            self.settle(request_id, _closed())

    def _send(self, **fields: object) -> None:
        try:
            line = msgspec.json.encode({"jsonrpc": "2.0", **fields})
        except (TypeError, RecursionError) as error:
            raise ValueError("the call cannot be written as JSON") from error
        try:
            self._write_line(line)
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            self._is_closed = True


def _closed() -> MCPError:
    return ConnectionClosedError(code=CONNECTION_CLOSED, message="Connection closed")
