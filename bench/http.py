"""The client's other transport: MCP's streamable HTTP, on kept-alive connections."""

import contextlib
import re
from collections.abc import AsyncIterator, Mapping
from urllib.parse import urlsplit

import h11
import msgspec
import trio

from bench.client import PROTOCOL, Client, Disconnected, Failure, Incoming, decode

REFUSALS = (429, 503)
# Servers close a quiet connection, commonly after 5 s, and a call sent just then would be lost.
KEEP_SECONDS = 2


class _Connection:
    def __init__(self, stream: trio.abc.Stream) -> None:
        self.stream = stream
        self.state = h11.Connection(h11.CLIENT)
        self.used_at = trio.current_time()

    async def post(self, request: h11.Request, body: bytes) -> tuple[h11.Response, bytes]:
        events = (request, h11.Data(body), h11.EndOfMessage())
        await self.stream.send_all(b"".join(self.state.send(event) or b"" for event in events))
        response, received = None, bytearray()
        while not isinstance(event := self.state.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                self.state.receive_data(bytes(await self.stream.receive_some()))
            elif isinstance(event, h11.Response):
                response = event
            elif isinstance(event, h11.Data):
                received += event.data
        assert response
        self.used_at = trio.current_time()
        return response, bytes(received)


class HttpClient(Client):
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        super().__init__()
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise Disconnected(f"{url!r} is no address; one looks like http://127.0.0.1:9798/mcp")
        self._headers = {
            "host": self._url.netloc,
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
            "mcp-protocol-version": PROTOCOL,
            **{name.lower(): value for name, value in headers.items()},
        }
        self._idle: list[_Connection] = []

    async def aclose(self) -> None:
        while self._idle:
            await trio.aclose_forcefully(self._idle.pop().stream)

    async def _send(self, message: bytes) -> None:
        await self._post(message)

    async def _exchange(self, message: bytes, request_id: int) -> Incoming:
        response, body = await self._post(message)
        headers = dict(response.headers)
        if session := headers.get(b"mcp-session-id"):
            self._headers["mcp-session-id"] = session.decode()
        is_stream = headers.get(b"content-type", b"").startswith(b"text/event-stream")
        for payload in re.findall(rb"(?m)^data: ?(.+)", body) if is_stream else [body]:
            with contextlib.suppress(msgspec.DecodeError):
                if (reply := decode(payload)).id == request_id and reply.method is None:
                    return reply
        prefix = "overloaded: " if response.status_code in REFUSALS else ""
        said = body[:200].decode(errors="replace")
        return Incoming(error=Failure(f"{prefix}HTTP {response.status_code} {said}"))

    async def _post(self, body: bytes) -> tuple[h11.Response, bytes]:
        target = self._url._replace(scheme="", netloc="", fragment="").geturl() or "/"
        headers = [*self._headers.items(), ("content-length", str(len(body)))]
        try:
            request = h11.Request(method="POST", target=target, headers=headers)
            async with self._connection() as connection:
                return await connection.post(request, body)
        except (OSError, ValueError, trio.BrokenResourceError, h11.ProtocolError) as error:
            raise Disconnected(f"{self._url.netloc}: {error}") from None

    @contextlib.asynccontextmanager
    async def _connection(self) -> AsyncIterator[_Connection]:
        if self._idle and trio.current_time() - self._idle[-1].used_at > KEEP_SECONDS:
            await self.aclose()  # the newest is stale, so all are
        connection = self._idle.pop() if self._idle else _Connection(await self._dial())
        try:
            yield connection
        finally:
            if connection.state.our_state is connection.state.their_state is h11.DONE:
                connection.state.start_next_cycle()
                self._idle.append(connection)
            else:
                await trio.aclose_forcefully(connection.stream)

    async def _dial(self) -> trio.abc.Stream:
        host, port = self._url.hostname or "", self._url.port
        if self._url.scheme == "https":
            return await trio.open_ssl_over_tcp_stream(host, port or 443, https_compatible=True)
        return await trio.open_tcp_stream(host, port or 80)


@contextlib.asynccontextmanager
async def open_http_client(url: str, headers: Mapping[str, str]) -> AsyncIterator[HttpClient]:
    async with contextlib.aclosing(HttpClient(url, headers)) as client:
        await client.initialize()
        yield client
