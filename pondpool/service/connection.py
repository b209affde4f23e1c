"""One MCP client on a pair of byte streams: stdio, or a bridge's socket."""

import select
from collections import deque
from contextlib import suppress

import trio
from mcp.server.runner import serve_dual_era_loop, serve_loop
from mcp.shared.message import SessionMessage
from mcp_types import (
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
)

from pondpool.pool.framing import BadLine, LineSplitter
from pondpool.service.decoding import decode, encode
from pondpool.service.protocol import mcp_server
from pondpool.service.recall import Client, Recall
from pondpool.service.tasks import Bell, open_background

MAX_LINE_BYTES = 4 << 20
MAX_GATEWAY_LINE_BYTES = 64 << 20  # compaction is handed whole conversations
MAX_UNANSWERED = 1024  # a client that reads no answers is then no longer listened to

_CANCELLED = "notifications/cancelled"
_BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError)


class Connection(trio.abc.Channel[SessionMessage]):
    """Both of the SDK's streams. Input ends only once every request has its answer."""

    def __init__(
        self,
        recall: Recall,
        client: Client,
        incoming: trio.abc.ReceiveStream,
        outgoing: trio.abc.SendStream,
        outgoing_fd: int,
    ) -> None:
        self._server = mcp_server(recall, lambda _: client)
        self._malformed = recall.metrics.refusals.labels("malformed")
        self._incoming = incoming
        self._outgoing = outgoing
        self._outgoing_fd = outgoing_fd
        self._limit = MAX_GATEWAY_LINE_BYTES if client.gateway else MAX_LINE_BYTES
        self._splitter = LineSplitter(self._limit)
        self._lines: deque[bytes | BadLine] = deque()
        self._unanswered: list[str] = []
        self._answered = Bell()
        self._writing = trio.StrictFIFOLock()
        self._reading = trio.CancelScope()
        self._ended = False
        self._serving = trio.CancelScope()

    async def serve(self, stopping: trio.Event) -> None:
        """Return when the client leaves, or once it has its answers after `stopping`."""
        with self._serving:
            async with open_background() as background:
                background.start_soon(self._end_on, stopping)
                while not (self._lines or self._ended):
                    await self._read()
                # The loop that can also serve the newer protocol puts a task in each call's way.
                opens_with_handshake = self._lines and self._is_initialize(self._lines[0])
                loop = serve_loop if opens_with_handshake else serve_dual_era_loop
                await loop(self._server, self, self, lifespan_state=None)

    async def receive(self) -> SessionMessage:
        while self._lines or not self._ended:
            if not self._lines:
                await self._read()
                continue
            message = decode(self._lines.popleft(), self._limit)
            if isinstance(message, list):
                self._malformed.inc()
                for error in message:
                    await self._write(error)
                continue
            if isinstance(message, JSONRPCRequest):
                await self._wait_for_answers(MAX_UNANSWERED - 1)
                self._unanswered.append(str(message.id))
            elif isinstance(message, JSONRPCNotification) and message.method == _CANCELLED:
                self._settle((message.params or {}).get("requestId"))
            return SessionMessage(message)
        await self._wait_for_answers(0)
        raise trio.EndOfChannel

    async def send(self, value: SessionMessage) -> None:
        await self._write(value.message)
        if isinstance(value.message, JSONRPCResponse | JSONRPCError):
            self._settle(value.message.id)

    async def aclose(self) -> None:
        """The streams are their opener's to close."""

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

    async def _write(self, message: JSONRPCMessage) -> None:
        try:
            self._writing.acquire_nowait()  # a turn of the scheduler is much of a call
        except trio.WouldBlock:
            await self._writing.acquire()
        try:
            await self._outgoing.send_all(encode(message) + b"\n")
        except _BROKEN:
            self._serving.cancel()
        finally:
            self._writing.release()

    def _settle(self, request_id: object) -> None:
        with suppress(ValueError):
            self._unanswered.remove(str(request_id))  # the SDK takes 7 and "7" for the same id
        self._answered.ring()

    async def _wait_for_answers(self, left: int) -> None:
        while len(self._unanswered) > left:
            if _has_hung_up(self._outgoing_fd):
                raise trio.EndOfChannel
            with trio.move_on_after(0.1):
                await self._answered.wait()


def _has_hung_up(fd: int) -> bool:
    """Tell a client that died from one that has only finished asking."""
    poll = select.poll()
    poll.register(fd, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))
