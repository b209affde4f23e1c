"""A small MCP client, over stdio or HTTP.

The SDK's client spends several times the CPU per call, which on a small machine would be taken
from the server under test.
"""

import contextlib
import itertools
import os
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import IO, Any

import click
import msgspec
import trio

PROTOCOL = "2025-06-18"
START_SECONDS = 120
STOP_SECONDS = 10


class Disconnected(click.ClickException):
    """The server cannot be reached, or has gone."""


class Answer(msgspec.Struct, frozen=True):
    text: str
    is_error: bool = False


class _Block(msgspec.Struct):
    text: str = ""


class _Result(msgspec.Struct, rename="camel"):
    content: list[_Block] = []
    is_error: bool = False


class Failure(msgspec.Struct):
    message: str = ""


class Incoming(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None
    result: _Result = msgspec.field(default_factory=_Result)
    error: Failure | None = None


decode = msgspec.json.Decoder(Incoming).decode


class Client(ABC):
    pid: int | None = None
    """The server's process, where we started it."""

    def __init__(self) -> None:
        self._ids = itertools.count(1)

    @abstractmethod
    async def _exchange(self, message: bytes, request_id: int) -> Incoming: ...

    @abstractmethod
    async def _send(self, message: bytes) -> None: ...

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> Answer:
        reply = await self._request("tools/call", {"name": tool, "arguments": arguments})
        if reply.error:
            return Answer(reply.error.message, is_error=True)
        return Answer("\n".join(part.text for part in reply.result.content), reply.result.is_error)

    async def initialize(self) -> None:
        me = {"name": "pondpool-bench", "version": "1"}
        with trio.move_on_after(START_SECONDS):
            reply = await self._request(
                "initialize", {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": me}
            )
            if reply.error:
                raise Disconnected(f"the server refused to initialize: {reply.error.message}")
            await self._send(_encode(method="notifications/initialized"))
            return
        raise Disconnected(f"the server did not answer `initialize` in {START_SECONDS} s")

    async def _request(self, method: str, params: object) -> Incoming:
        request_id = next(self._ids)
        message = _encode(id=request_id, method=method, params=params)
        return await self._exchange(message, request_id)


class _Slot:
    def __init__(self) -> None:
        self.filled = trio.Event()
        self.reply: Incoming | None = None


class StdioClient(Client):
    pid: int

    def __init__(self, process: trio.Process, log: IO[bytes]) -> None:
        super().__init__()
        self.pid = process.pid
        self._process = process
        self._log = log
        self._slots: dict[int | str | None, _Slot] = {}
        self._outbox = bytearray()
        self._has_mail = trio.Event()
        self._gone = False

    async def _exchange(self, message: bytes, request_id: int) -> Incoming:
        slot = self._slots[request_id] = _Slot()
        try:
            if not self._gone:
                await self._send(message)
                await slot.filled.wait()
        finally:
            del self._slots[request_id]
        if slot.reply is None:
            self._log.seek(0)
            said = self._log.read()[-1000:].decode(errors="replace")
            raise Disconnected(f"the server closed its output. {said}".strip())
        return slot.reply

    async def _send(self, message: bytes) -> None:
        # Never waits: a server that stops reading must not slow the schedule.
        self._outbox += message + b"\n"
        self._has_mail.set()

    async def write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            while True:
                await self._has_mail.wait()
                mail, self._outbox, self._has_mail = self._outbox, bytearray(), trio.Event()
                await self._process.stdin.send_all(mail)

    async def read(self) -> None:
        assert self._process.stdout
        unfinished = b""
        async for chunk in self._process.stdout:
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for line in lines:
                with contextlib.suppress(msgspec.DecodeError):  # noise is no answer
                    await self._receive(decode(line))
        self._gone = True
        for slot in self._slots.values():
            slot.filled.set()

    async def _receive(self, message: Incoming) -> None:
        if message.method == "ping":
            await self._send(_encode(id=message.id, result={}))
        elif message.method is None and (slot := self._slots.get(message.id)):
            slot.reply = message
            slot.filled.set()


@contextlib.asynccontextmanager
async def open_client(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> AsyncIterator[StdioClient]:
    """Start a stdio server and shake hands. Its process group ends with the block."""
    with tempfile.TemporaryFile("a+b") as log:
        try:
            process = await trio.lowlevel.open_process(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            raise Disconnected(f"cannot start {command[0]}: {error.strerror}") from None
        client = StdioClient(process, log)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(client.write)
            nursery.start_soon(client.read)
            try:
                await client.initialize()
                yield client
            finally:
                await _stop(process)
                nursery.cancel_scope.cancel()


async def _stop(process: trio.Process) -> None:
    assert process.stdin
    with trio.move_on_after(STOP_SECONDS, shield=True):
        await process.stdin.aclose()
        await process.wait()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    with trio.CancelScope(shield=True):
        await process.wait()


def _encode(**fields: object) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", **fields})
