"""One MCP client on a pair of byte streams: stdio, or a bridge's socket."""

import logging
import select
from collections import deque
from contextlib import suppress

import trio
from mcp.server.runner import serve_dual_era_loop, serve_loop
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from pondpool.pool.framing import BadLine, LineSplitter
from pondpool.service.app import Client, Recall
from pondpool.service.decoding import (
    CallLine,
    decode,
    decode_call,
    encode,
    encode_failure,
    encode_result,
)
from pondpool.service.mcp import answer, mcp_server
from pondpool.service.tasks import Bell, open_background

logger = logging.getLogger(__name__)

MAX_LINE_BYTES = 4 << 20
MAX_GATEWAY_LINE_BYTES = 64 << 20  # compaction is handed whole conversations
MAX_UNANSWERED = 1024  # a client that reads no answers is then no longer listened to

_CANCELLED = "notifications/cancelled"
_BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError)


class Connection(trio.abc.Channel[SessionMessage]):
    """Both of the SDK's streams. Input ends only once every request has its answer.

    If the client opens with a handshake, its well-formed tool calls never reach the SDK.
    """

    def __init__(
        self,
        recall: Recall,
        client: Client,
        incoming: trio.abc.ReceiveStream,
        outgoing: trio.abc.SendStream,
        outgoing_fd: int,
    ) -> None:
        self._recall = recall
        self._client = client
        self._incoming = incoming
        self._outgoing = outgoing
        self._outgoing_fd = outgoing_fd
        self._limit = MAX_GATEWAY_LINE_BYTES if client.gateway else MAX_LINE_BYTES
        self._splitter = LineSplitter(self._limit)
        self._lines: deque[bytes | BadLine] = deque()
        self._uses_handshake = False
        # By the text of their ids, as the SDK takes 7 and "7" for the same.
        self._with_sdk: list[str] = []
        self._calls: dict[trio.CancelScope, str] = {}
        self._unwritten: list[bytes] = []
        self._to_write = Bell()
        self._written = Bell()
        self._reading = trio.CancelScope()
        self._ended = False
        self._tasks: trio.Nursery

    async def serve(self, stopping: trio.Event) -> None:
        """Return when the client leaves, or once it has its answers after `stopping`."""
        async with open_background() as self._tasks:
            self._tasks.start_soon(self._end_on, stopping)
            self._tasks.start_soon(self._write)
            while not (self._lines or self._ended):
                await self._read()
            # The loop that can also serve the newer protocol puts a task in each call's way.
            self._uses_handshake = bool(self._lines) and self._is_initialize(self._lines[0])
            loop = serve_loop if self._uses_handshake else serve_dual_era_loop
            server = mcp_server(self._recall, lambda _: self._client)
            await loop(server, self, self, lifespan_state=None)

    async def receive(self) -> SessionMessage:
        while self._lines or not self._ended:
            if not self._lines:
                await self._read()
                continue
            await self._wait_until_owing(MAX_UNANSWERED)
            if message := self._take(self._lines.popleft()):
                return message
        await self._wait_until_owing(0)
        raise trio.EndOfChannel

    async def send(self, value: SessionMessage) -> None:
        self._post(encode(value.message))
        if isinstance(value.message, JSONRPCResponse | JSONRPCError):
            self._release(str(value.message.id))

    async def aclose(self) -> None:
        """The streams are their opener's to close."""

    def _take(self, line: bytes | BadLine) -> SessionMessage | None:
        """Deal with a line, or return the message that the SDK is to deal with."""
        if self._uses_handshake and (call := decode_call(line)):
            self._calls[scope := trio.CancelScope()] = str(call.id)
            self._tasks.start_soon(self._answer, call, scope)
            return None
        message = decode(line, self._limit)
        if isinstance(message, list):
            self._recall.metrics.refusals.labels("malformed").inc()
            for error in message:
                self._post(encode(error))
            return None
        if isinstance(message, JSONRPCRequest):
            self._with_sdk.append(str(message.id))
        elif isinstance(message, JSONRPCNotification) and message.method == _CANCELLED:
            self._cancel(str((message.params or {}).get("requestId")))
        return SessionMessage(message)

    async def _answer(self, call: CallLine, scope: trio.CancelScope) -> None:
        with scope:
            try:
                line = encode_result(call, await answer(self._recall, self._client, call.params))
            except Exception:
                logger.exception("a call could not be answered")
                line = encode_failure(call)
            if not scope.cancel_called:
                self._post(line)
        del self._calls[scope]

    def _cancel(self, request_id: str) -> None:
        self._release(request_id)
        for scope, owner in self._calls.items():
            if owner == request_id:
                scope.cancel()

    def _release(self, request_id: str) -> None:
        with suppress(ValueError):
            self._with_sdk.remove(request_id)

    def _is_initialize(self, line: bytes | BadLine) -> bool:
        return getattr(decode(line, self._limit), "method", None) == "initialize"

    async def _end_on(self, stopping: trio.Event) -> None:
        await stopping.wait()
        self._ended = True
        self._reading.cancel()

    async def _read(self) -> None:
        with trio.CancelScope() as self._reading:
            data: bytes | bytearray = b""
            with suppress(*_BROKEN):
                data = await self._incoming.receive_some()
            self._lines += self._splitter.feed(data) if data else self._splitter.flush()
            self._ended = self._ended or not data

    def _post(self, line: bytes) -> None:
        self._unwritten.append(line)
        self._to_write.ring()

    async def _write(self) -> None:
        """All that waits goes out together. One at a time, refusals would queue under load."""
        with suppress(*_BROKEN):
            while True:
                await self._to_write.wait()
                if count := len(self._unwritten):
                    await self._outgoing.send_all(b"\n".join([*self._unwritten, b""]))
                    del self._unwritten[:count]
                    self._written.ring()
        self._tasks.cancel_scope.cancel()

    async def _wait_until_owing(self, most: int) -> None:
        while len(self._with_sdk) + len(self._calls) + len(self._unwritten) > most:
            if _has_hung_up(self._outgoing_fd):
                raise trio.EndOfChannel
            with trio.move_on_after(0.1):
                await self._written.wait()


def _has_hung_up(fd: int) -> bool:
    """Tell a client that died from one that has only finished asking."""
    poll = select.poll()
    poll.register(fd, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))
