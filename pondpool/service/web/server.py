"""HTTP/1.1 on h11, with a bound on all that a client can hold: time, bytes and connections."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus

import attrs
import h11
import trio

from pondpool.config.serving import Serve

KEEP_ALIVE_SECONDS = 120.0  # over Prometheus's default interval, and most clients' own limit
_LINGER_SECONDS = 2.0
_MAX_HEAD_BYTES = 16 << 10

Header = tuple[bytes, bytes]


@attrs.frozen
class Response:
    status: int
    body: bytes
    headers: tuple[Header, ...] = ((b"content-type", b"text/plain; charset=utf-8"),)


class Refusal(Exception):
    """Answers a request in place of its handler. `reason` is a label of the metrics."""

    def __init__(self, status: int, reason: str, advice: str, *headers: Header) -> None:
        super().__init__(advice)
        self.reason = reason
        plain = Response(status, f"{advice}\n".encode())
        self.response = attrs.evolve(plain, headers=plain.headers + headers)


class Peer:
    """One connection, and the request that is on it now."""

    request: h11.Request

    def __init__(self, stream: trio.SocketStream, limits: Serve) -> None:
        self._stream = stream
        self._limits = limits
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=_MAX_HEAD_BYTES)
        self.scope = trio.CancelScope()
        self.busy = False  # an admitted request is being answered

    def header(self, name: bytes) -> bytes | None:
        values = [value for key, value in self.request.headers if key == name]
        return b", ".join(values) if values else None

    async def next_request(self, idle_seconds: float) -> bool:
        """False if the client left, or said nothing in time."""
        if not self._http.trailing_data[0]:
            with trio.move_on_after(idle_seconds) as idle:
                await self._receive()
            if idle.cancelled_caught:
                return False
        event = await self._next_event(trio.current_time() + self._limits.request_timeout_seconds)
        if isinstance(event, h11.Request):
            self.request = event
        return isinstance(event, h11.Request)

    async def body(self) -> bytes:
        limit = self._limits.max_body_bytes
        too_large = Refusal(
            413, "too_large", f"the body is over {limit} bytes: serve.max_body_bytes"
        )
        if int(self.header(b"content-length") or 0) > limit:
            raise too_large
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        deadline = trio.current_time() + self._limits.request_timeout_seconds
        while isinstance(event := await self._next_event(deadline), h11.Data):
            body += event.data
            if len(body) > limit:
                raise too_large
        return bytes(body)

    async def wait_until_gone(self) -> None:
        """For use once the body is read."""
        with suppress(trio.BrokenResourceError):
            while len(self._http.trailing_data[0]) < _MAX_HEAD_BYTES:
                if not await self._receive():
                    return
            await trio.sleep_forever()

    async def respond(self, response: Response, *, last: bool) -> bool:
        """Return whether the connection can carry another request."""
        with suppress(h11.RemoteProtocolError):
            while self._http.their_state is h11.SEND_BODY:  # skip a body that has all arrived
                if self._http.next_event() is h11.NEED_DATA:
                    break
        last = last or self._http.their_state is not h11.DONE
        headers = [
            *response.headers,
            (b"content-length", b"%d" % len(response.body)),
            (b"cache-control", b"no-store"),
            *[(b"connection", b"close")] * last,
        ]
        reason = HTTPStatus(response.status).phrase
        is_head = self._http.our_state is h11.SEND_RESPONSE and self._method() == b"HEAD"
        await self._send(
            h11.Response(status_code=response.status, headers=headers, reason=reason),
            h11.Data(b"" if is_head else response.body),
            h11.EndOfMessage(),
        )
        self.busy = False
        if self._http.our_state is not h11.DONE:
            await self._linger()
            return False
        self._http.start_next_cycle()
        return True

    def _method(self) -> bytes | None:
        return self.request.method if hasattr(self, "request") else None

    async def _linger(self) -> None:
        """Closing on unread input would reset the connection, and lose the client our answer."""
        await self._stream.send_eof()
        with trio.move_on_after(_LINGER_SECONDS):
            async for _ in self._stream:
                pass

    async def _next_event(self, deadline: float) -> object:
        try:
            with trio.fail_at(deadline):
                while (event := self._http.next_event()) is h11.NEED_DATA:
                    await self._receive()
        except trio.TooSlowError:
            raise Refusal(408, "stalled", "the request did not arrive in time") from None
        except h11.RemoteProtocolError as error:
            raise Refusal(error.error_status_hint, "malformed", "this is not HTTP/1.1") from None
        return event

    async def _receive(self) -> bool:
        data = await self._stream.receive_some()
        self._http.receive_data(bytes(data))
        return bool(data)

    async def _send(self, *events: h11.Event) -> None:
        data = b"".join(self._http.send(event) or b"" for event in events)
        with trio.fail_after(self._limits.request_timeout_seconds):
            await self._stream.send_all(data)


class Server:
    def __init__(
        self,
        answer: Callable[[Peer], Awaitable[Response]],
        limits: Callable[[], Serve],
        on_refusal: Callable[[str], object],
    ) -> None:
        self._answer = answer
        self._limits = limits
        self._on_refusal = on_refusal
        self._peers: dict[Peer, None] = {}  # the one that was served longest ago comes first
        self._closing = False

    def close(self) -> None:
        """Drop idle connections now, and the others after their answers."""
        self._closing = True
        for peer in self._peers:
            if not peer.busy:
                peer.scope.cancel()

    async def serve(self, stream: trio.SocketStream) -> None:
        limits = self._limits()
        peer = Peer(stream, limits)
        with peer.scope, suppress(trio.BrokenResourceError, trio.TooSlowError):
            if self._closing or not self._make_room(limits.max_connections):
                full = Refusal(503, "busy", "too many calls at once", (b"retry-after", b"1"))
                await peer.respond(full.response, last=True)
                return
            try:
                await self._converse(peer, limits.request_timeout_seconds)
            finally:
                self._peers.pop(peer, None)

    async def _converse(self, peer: Peer, idle_seconds: float) -> None:
        while True:
            self._peers.pop(peer, None)
            self._peers[peer] = None
            try:
                if not await peer.next_request(idle_seconds):
                    return
                response = await self._answer(peer)
            except Refusal as refusal:
                self._on_refusal(refusal.reason)
                response = refusal.response
            if not await peer.respond(response, last=self._closing) or self._closing:
                return
            idle_seconds = KEEP_ALIVE_SECONDS

    def _make_room(self, limit: int) -> bool:
        """Idle and stalled connections give way, so that they can lock nobody out."""
        if len(self._peers) < limit:
            return True
        self._on_refusal("busy")
        if oldest := next((peer for peer in self._peers if not peer.busy), None):
            oldest.scope.cancel()
            del self._peers[oldest]
        return oldest is not None
