"""A plain ASGI host on h11, with a bound on all that a client can hold: time, bytes, connections.

hypercorn cannot keep those bounds, as tests/service/test_hypercorn.py shows.
"""

import errno
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import unquote

import h11
import trio
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Scope

from pondpool.config import ConfigError
from pondpool.config.settings import Serve
from pondpool.service.tasks import open_background

KEEP_ALIVE_SECONDS = 120.0  # over Prometheus's default interval, and most clients' own limit
_LINGER_SECONDS = 2.0
_MAX_HEAD_BYTES = 16 << 10


class PortTaken(ConfigError):
    """Another program listens on the port."""


class Refusal(Exception):
    """Raised anywhere in a request to answer it in plain text. `reason` labels the metrics."""

    def __init__(self, status: int, reason: str, advice: str, *headers: tuple[str, str]) -> None:
        super().__init__(advice)
        self.reason = reason
        self.response = PlainTextResponse(f"{advice}\n", status, dict(headers))


async def listen(host: str, port: int) -> list[trio.SocketListener]:
    try:
        # One address for "localhost": with port 0, two would each get a port of their own.
        return await trio.open_tcp_listeners(
            port, host="127.0.0.1" if host == "localhost" else host.strip("[]")
        )
    except (socket.gaierror, UnicodeError):
        raise ConfigError(f"cannot listen on {host!r}: no such host; give an address") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortTaken(
                f"port {port} on {host} is taken; pick another, or see `pondpool status`"
            ) from None
        reason = os.strerror(error.errno) if error.errno else error
        raise ConfigError(f"cannot listen on {host} port {port}: {reason}") from None


def url_of(listeners: Sequence[trio.SocketListener]) -> str:
    host, port, *_ = listeners[0].socket.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server:
    """Runs an ASGI application on accepted connections, at most `max_connections` of them."""

    def __init__(
        self, app: ASGIApp, limits: Callable[[], Serve], on_refusal: Callable[[str], object]
    ) -> None:
        self._app = app
        self._limits = limits
        self._on_refusal = on_refusal
        self._peers: dict[_Peer, None] = {}  # the one that was served longest ago comes first
        self._closing = False

    def close(self) -> None:
        """Drop idle connections now, and the others after their answers."""
        self._closing = True
        for peer in self._peers:
            peer.is_last = True
            if not peer.busy:
                peer.life.cancel()

    async def serve(self, stream: trio.SocketStream) -> None:
        limits = self._limits()
        peer = _Peer(stream, limits)
        with peer.life, suppress(trio.BrokenResourceError, trio.TooSlowError):
            if self._closing or not self._make_room(limits.max_connections):
                await peer.refuse(
                    Refusal(503, "busy", "too many calls at once", ("retry-after", "1"))
                )
                await peer.prepare_next()
                return
            try:
                await self._converse(peer, limits.request_timeout_seconds)
            finally:
                self._peers.pop(peer, None)

    async def _converse(self, peer: "_Peer", idle_seconds: float) -> None:
        while True:
            self._peers.pop(peer, None)
            self._peers[peer] = None
            try:
                if not await peer.answer_next(self._app, idle_seconds):
                    return
            except Refusal as refusal:
                self._on_refusal(refusal.reason)
                await peer.refuse(refusal)
            if not await peer.prepare_next() or self._closing:
                return
            idle_seconds = KEEP_ALIVE_SECONDS

    def _make_room(self, limit: int) -> bool:
        """Idle and stalled connections give way, so that they can lock nobody out."""
        if len(self._peers) < limit:
            return True
        self._on_refusal("busy")
        if oldest := next((peer for peer in self._peers if not peer.busy), None):
            oldest.life.cancel()
            del self._peers[oldest]
        return oldest is not None


class _Peer:
    """One connection, which is ASGI's `receive` and `send` for the request that is on it."""

    def __init__(self, stream: trio.SocketStream, limits: Serve) -> None:
        self.life = trio.CancelScope()
        self.busy = False  # the application has accepted a request's body, and owes the answer
        self.is_last = False
        self._stream = stream
        self._limits = limits
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=_MAX_HEAD_BYTES)
        self._request: h11.Request | None = None
        self._unsent = b""
        self._tasks: trio.Nursery

    async def answer_next(self, app: ASGIApp, idle_seconds: float) -> bool:
        """Run `app` on the next request. Return False if the client left, or stayed silent."""
        if not self._http.trailing_data[0]:
            with trio.move_on_after(idle_seconds) as idle:
                await self._read()
            if idle.cancelled_caught:
                return False
        request = await self._next_event(self._deadline())
        if not isinstance(request, h11.Request):
            return False
        self._request = request
        async with open_background() as self._tasks:
            await app(self._scope_of(request), self._receive, self._send)
        return True

    async def refuse(self, refusal: Refusal) -> None:
        await refusal.response({"type": "http"}, self._receive, self._send)

    async def prepare_next(self) -> bool:
        """Return whether the connection can carry another request."""
        self.busy, self._request = False, None
        if self._http.our_state is h11.DONE:
            self._http.start_next_cycle()
            return True
        # Closing on unread input would reset the connection, and lose the client our answer.
        await self._stream.send_eof()
        with trio.move_on_after(_LINGER_SECONDS):
            async for _ in self._stream:
                pass
        return False

    def _scope_of(self, request: h11.Request) -> Scope:
        path, _, query = request.target.partition(b"?")
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": request.http_version.decode(),
            "method": request.method.decode(),
            "scheme": "http",
            "path": unquote(path),
            "raw_path": path,
            "query_string": query,
            "headers": list(request.headers),
            "server": self._stream.socket.getsockname()[:2],
        }

    async def _receive(self) -> Message:
        """Give the whole body. After that there is no news: a client that leaves cancels us."""
        assert self._request is not None
        if self.busy:
            await trio.sleep_forever()
        limit, body = self._limits.max_body_bytes, bytearray()
        too_large = Refusal(
            413, "too_large", f"the body is over {limit} bytes: serve.max_body_bytes"
        )
        if int(dict(self._request.headers).get(b"content-length", 0)) > limit:
            raise too_large
        if self._http.they_are_waiting_for_100_continue:
            await self._write(h11.InformationalResponse(status_code=100, headers=[]))
        deadline = self._deadline()
        while isinstance(event := await self._next_event(deadline), h11.Data):
            body += event.data
            if len(body) > limit:
                raise too_large
        self.busy = True
        self._tasks.start_soon(self._cancel_when_gone)
        return {"type": "http.request", "body": bytes(body)}

    async def _send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            status, headers = (
                message["status"],
                [*message["headers"], (b"cache-control", b"no-store")],
            )
            with suppress(h11.RemoteProtocolError):
                while self._http.their_state is h11.SEND_BODY:  # skip a body that has all arrived
                    if self._http.next_event() is h11.NEED_DATA:
                        break
            if self.is_last or self._http.their_state is not h11.DONE:
                headers.append((b"connection", b"close"))
            head = h11.Response(
                status_code=status, headers=headers, reason=HTTPStatus(status).phrase
            )
            self._unsent = self._http.send(head)  # it goes out with the body, in one packet
        else:
            is_head = self._request and self._request.method == b"HEAD"
            data = h11.Data(b"" if is_head else message.get("body", b""))
            await self._write(data, *([] if message.get("more_body") else [h11.EndOfMessage()]))

    async def _cancel_when_gone(self) -> None:
        with suppress(trio.BrokenResourceError):
            while await self._read():
                if len(self._http.trailing_data[0]) > _MAX_HEAD_BYTES:
                    return
        self.life.cancel()

    async def _next_event(self, deadline: float) -> object:
        try:
            with trio.fail_at(deadline):
                while (event := self._http.next_event()) is h11.NEED_DATA:
                    await self._read()
        except trio.TooSlowError:
            raise Refusal(408, "stalled", "the request did not arrive in time") from None
        except h11.RemoteProtocolError as error:
            raise Refusal(error.error_status_hint, "malformed", "this is not HTTP/1.1") from None
        return event

    def _deadline(self) -> float:
        return trio.current_time() + self._limits.request_timeout_seconds

    async def _read(self) -> bool:
        data = await self._stream.receive_some()
        self._http.receive_data(bytes(data))
        return bool(data)

    async def _write(self, *events: h11.Event) -> None:
        data = self._unsent + b"".join(self._http.send(event) or b"" for event in events)
        self._unsent = b""
        with trio.fail_at(self._deadline()):
            await self._stream.send_all(data)
