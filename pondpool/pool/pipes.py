"""Lines over trio byte streams: a child's pipes, a service's stdio, or a bridge's socket."""

from collections import deque
from contextlib import suppress

import trio

from .framing import BadLine, LineSplitter

_BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError)


class LineReader:
    """Reads a stream line by line. A line over `limit` bytes comes as a `BadLine`."""

    def __init__(self, stream: trio.abc.ReceiveStream, limit: int) -> None:
        self.limit = limit
        self._lines: deque[bytes | BadLine] = deque()
        self._stream = stream
        self._splitter = LineSplitter(limit)
        self._reading = trio.CancelScope()
        self._ended = False

    async def read(self) -> bytes | BadLine | None:
        """Return the next line, or None after the last."""
        while not (self._lines or self._ended):
            with trio.CancelScope() as self._reading:
                data: bytes | bytearray = b""
                with suppress(*_BROKEN):
                    data = await self._stream.receive_some()
                self._lines += self._splitter.feed(data) if data else self._splitter.flush()
                self._ended |= not data
        return self._lines.popleft() if self._lines else None

    def end(self) -> None:
        """Take nothing more from the stream."""
        self._ended = True
        self._reading.cancel()


class LineWriter:
    """Hands whole lines to one task, so no sender waits, and none leaves half a line behind."""

    def __init__(self, stream: trio.abc.SendStream) -> None:
        self.backlog: list[bytes] = []
        self._stream = stream
        self._wanted = trio.Event()

    def write(self, line: bytes) -> None:
        self.backlog.append(line)
        self._wanted.set()

    async def run(self) -> None:
        """Write until the stream breaks. Lines go out in batches, to keep up under load."""
        with suppress(*_BROKEN):
            while True:
                await self._wanted.wait()
                self._wanted, count = trio.Event(), len(self.backlog)
                await self._stream.send_all(b"\n".join([*self.backlog, b""]))
                del self.backlog[:count]
