"""MCP messages over a pair of trio byte streams, in the form that the SDK's sessions take."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import anyio
import trio
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCMessage, jsonrpc_message_adapter

from .direct import DirectCalls
from .framing import BadLine, LineSplitter

# Told of each line that is no message. What it returns, if anything, is read in that line's place.
OnBadLine = Callable[[BadLine], JSONRPCMessage | None]

_BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError)


class MessageReader(trio.abc.ReceiveChannel[SessionMessage]):
    def __init__(
        self,
        stream: trio.abc.ReceiveStream,
        direct: DirectCalls,
        max_line_bytes: int,
        on_bad_line: OnBadLine,
    ) -> None:
        self._stream = stream
        self._direct = direct
        self._splitter = LineSplitter(max_line_bytes)
        self._on_bad_line = on_bad_line
        self._lines: deque[bytes | BadLine] = deque()

    async def receive(self) -> SessionMessage:
        while True:
            while self._lines:
                if message := self._decode(self._lines.popleft()):
                    return SessionMessage(message)
            await self._read_lines()

    async def aclose(self) -> None:
        self._direct.close()
        await self._stream.aclose()

    async def _read_lines(self) -> None:
        try:
            data = await self._stream.receive_some()
        except _BROKEN:
            data = b""
        self._lines += self._splitter.feed(data) if data else self._splitter.flush()
        if not data and not self._lines:
            raise trio.EndOfChannel

    def _decode(self, line: bytes | BadLine) -> JSONRPCMessage | None:
        if isinstance(line, BadLine):
            return self._on_bad_line(line)
        if self._direct.take(line):
            return None
        # A banner that lacks its newline ends up in front of the next message.
        if not line.lstrip().startswith((b"{", b"[")) and (start := line.find(b'{"jsonrpc"')) > 0:
            self._lines.appendleft(line[start:])
            line = line[:start]
        try:
            return jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValueError:
            return self._on_bad_line(BadLine.of(line))


class MessageWriter(trio.abc.SendChannel[SessionMessage]):
    """Hands whole lines to one writing task, so a cancelled sender never leaves half a line.

    No sender ever waits: `calls_per_worker` bounds the backlog, and cancelling must not block.
    """

    def __init__(self) -> None:
        self._sender, self._lines = trio.open_memory_channel[bytes](math.inf)

    def send_line(self, line: bytes) -> None:
        self._sender.send_nowait(line + b"\n")

    async def send(self, value: SessionMessage) -> None:
        line = jsonrpc_message_adapter.dump_json(value.message, by_alias=True, exclude_unset=True)
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            self.send_line(line)
        except _BROKEN:
            raise anyio.BrokenResourceError from None  # the one that the SDK expects

    async def aclose(self) -> None:
        await self._sender.aclose()

    async def write_to(self, stream: trio.abc.SendStream) -> None:
        """Run until either side is closed."""
        with self._lines as lines, suppress(*_BROKEN):
            async for line in lines:
                waiting = lines.statistics().current_buffer_used
                more = [lines.receive_nowait() for _ in range(waiting)]
                await stream.send_all(b"".join([line, *more]))
