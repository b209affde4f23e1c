"""All of the pool that needs the MCP SDK: the session with a worker, and its two transports."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from http import HTTPStatus
from typing import Any

import anyio
import httpx2
import mcp_types as types
import trio
from mcp import ClientSession, ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from .framing import BadLine
from .pipes import LineReader, LineWriter
from .types import READ_RESOURCE, Call, CallRefused, Interrupted, Streams, WorkerSpec

# These speak of the endpoint rather than of one call, so they end the connection.
_ENDPOINT_FAULTS = {401, 403, 421, 502, 503, 504}


class Client:
    """One MCP session. On losing its connection, it calls `on_close` and raises `Interrupted`."""

    def __init__(self, streams: Streams, on_close: Callable[[], None]) -> None:
        incoming, outgoing = streams
        self._on_close = on_close
        self.session = ClientSession(
            _Watched(incoming, on_close), outgoing, validate_tool_results=False
        )

    async def greet(self) -> str:
        """Agree on a protocol, and return the server's name.

        The handshake comes first, as some older servers exit on any other opening.
        """
        try:
            with self._noticing_loss():
                await self.session.initialize()
        except MCPError as refusal:
            try:
                await self.session.discover()
            except MCPError:
                raise refusal from None
        return self.session.server_info.name if self.session.server_info else ""

    async def list_repeatable(self) -> frozenset[str]:
        """Return the names of the tools that are safe to call twice."""
        names = {READ_RESOURCE}
        offers = self.session.server_capabilities
        cursor: str | None = None
        seen = set()
        # An empty cursor is a cursor. A server that means "the end" by it repeats or refuses it.
        while offers and offers.tools and cursor not in seen:
            seen.add(cursor)
            refusal = suppress(MCPError) if cursor == "" else nullcontext()
            with refusal, self._noticing_loss():
                params = types.PaginatedRequestParams(cursor=cursor)
                page = await self.session.list_tools(params=params)
                names.update(tool.name for tool in page.tools if _is_repeatable(tool))
                cursor = page.next_cursor
        return frozenset(names)

    async def ping(self) -> None:
        """Return on any answer. Even a refusal shows life, and the 2026 protocol has no ping."""
        with suppress(Interrupted, MCPError, ValueError), self._noticing_loss():
            await self.session.send_request(types.PingRequest(), types.EmptyResult)

    async def send(self, call: Call) -> types.CallToolResult | types.ReadResourceResult:
        try:
            with self._noticing_loss():
                if call.uri is not None:
                    return await self.session.read_resource(call.uri)
                return await self.session.call_tool(call.tool, call.arguments, meta=call.meta)
        except MCPError as error:
            raise CallRefused(error.message, code=error.code, data=error.data) from None
        except (ValueError, RuntimeError) as error:  # its text may quote the arguments
            message = f"the call or its answer is not valid MCP ({type(error).__name__})"
            raise CallRefused(message, code=types.PARSE_ERROR) from error

    @contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        try:
            yield
        except MCPError as error:
            # A server on the SDK answers so as it shuts down. Others use the code for any error.
            last_words = (error.code, error.message) == (
                types.CONNECTION_CLOSED,
                "Connection closed",
            )
            if not (last_words or isinstance(error, ConnectionClosedError | SessionNotFoundError)):
                raise
            self._on_close()
            raise Interrupted from None


def _is_repeatable(tool: types.Tool) -> bool:
    hints = tool.annotations
    return bool(hints and (hints.read_only_hint or hints.idempotent_hint))


class _Watched(trio.abc.ReceiveChannel[Any]):
    """A read stream that reports its end. The SDK tells only the requests in flight."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream = stream
        self._on_end = on_end

    async def receive(self) -> Any:
        try:
            return await self._stream.receive()
        except (trio.EndOfChannel, anyio.EndOfStream, anyio.ClosedResourceError):
            self._on_end()
            raise trio.EndOfChannel from None

    async def aclose(self) -> None:
        await self._stream.aclose()


class ChildTransport(trio.abc.Channel[SessionMessage]):
    """Both of the SDK's streams, on a child's pipes. A line that is no message is skipped."""

    def __init__(
        self, reader: LineReader, writer: LineWriter, on_noise: Callable[[int], None]
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._on_noise = on_noise

    async def send(self, value: SessionMessage) -> None:
        self._writer.write(encode(value.message))

    async def receive(self) -> SessionMessage:
        while line := await self._reader.read():
            if message := self._skip(line) if isinstance(line, BadLine) else self._decode(line):
                return SessionMessage(message)
        raise trio.EndOfChannel

    async def aclose(self) -> None:
        """Leave the pipes to the child, which closes them as it ends."""

    def _decode(self, line: bytes) -> types.JSONRPCMessage | None:
        # A banner that lacks its newline ends up in front of the next message.
        if not line.lstrip().startswith((b"{", b"[")) and (start := line.find(b'{"jsonrpc"')) > 0:
            self._on_noise(start)
            line = line[start:]
        try:
            return types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValueError:
            return self._skip(BadLine.of(line))

    def _skip(self, line: BadLine) -> types.JSONRPCError | None:
        """Count a bad line. If it was an answer, fail its call now rather than at its deadline."""
        self._on_noise(line.size)
        if line.message_id is None:
            return None
        fault = f"over the limit of {self._reader.limit}" if line.too_long else "malformed"
        complaint = f"the answer of {line.size} bytes is {fault}"
        return error_message(line.message_id, types.PARSE_ERROR, complaint)


@asynccontextmanager
async def connect_http(spec: WorkerSpec) -> AsyncIterator[Streams]:
    assert spec.url is not None
    url = httpx2.URL(spec.url)
    client = httpx2.AsyncClient(
        headers=dict(spec.headers),
        timeout=None,  # the pool has the deadlines
        trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),  # no proxy for this machine
        event_hooks={"response": [_check_status]},
    )
    # The SDK follows redirects only within the origin, so the headers go nowhere else.
    transport = streamable_http_client(
        spec.url, http_client=client, max_sse_event_size=spec.max_line_bytes
    )
    async with client, transport as streams:
        yield streams


async def _check_status(response: httpx2.Response) -> None:
    if response.request.method == "POST" and response.status_code in _ENDPOINT_FAULTS:
        status = HTTPStatus(response.status_code)
        raise ConnectionError(f"the server answered HTTP {status.value} {status.phrase}")


def encode(message: types.JSONRPCMessage) -> bytes:
    return types.jsonrpc_message_adapter.dump_json(message, by_alias=True, exclude_unset=True)


def error_message(request_id: int | str | None, code: int, text: str) -> types.JSONRPCError:
    error = types.ErrorData(code=code, message=text)
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)
