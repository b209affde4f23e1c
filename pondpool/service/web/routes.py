"""Who may ask for what over HTTP."""

import re
from collections.abc import Awaitable, Callable, Sequence

import trio

from pondpool.service.app import Client
from pondpool.service.lifecycle import Service
from pondpool.service.metrics import CONTENT_TYPE
from pondpool.service.tasks import open_background
from pondpool.service.tokens import Grant
from pondpool.service.web.listening import address_in, is_loopback
from pondpool.service.web.server import Peer, Refusal, Response, Server

McpEndpoint = Callable[[Peer, bytes, Client], Awaitable[Response]]

# Without these, answers grow stale or lexical, but they still come.
_BACKGROUND_ROLES = ("syncer", "embedder", "backfill")
_PROXY_HEADERS = (b"forwarded", b"x-forwarded-for", b"x-real-ip")


async def serve_http(
    service: Service, listeners: Sequence[trio.SocketListener], mcp: McpEndpoint | None
) -> None:
    metrics = service.recall.metrics
    exposed = not all(is_loopback(each.socket.getsockname()[0]) for each in listeners)
    server = Server(
        _Routes(service, mcp, exposed).answer,
        lambda: service.recall.config.serve,
        lambda reason: metrics.refusals.labels(reason).inc(),
    )

    async def serve_one(stream: trio.SocketStream) -> None:
        with metrics.connections.labels("http").track_inprogress():
            await server.serve(stream)

    async def close_on_stop() -> None:
        await service.stopping.wait()
        server.close()

    async with open_background() as background:
        background.start_soon(close_on_stop)
        await service.serve(listeners, serve_one)


class _Routes:
    def __init__(self, service: Service, mcp: McpEndpoint | None, exposed: bool) -> None:
        self._service = service
        self._mcp = mcp
        self._exposed = exposed

    async def answer(self, peer: Peer) -> Response:
        host = self._checked_host(peer)
        path = peer.request.target.partition(b"?")[0].rstrip(b"/")
        if path == b"/mcp" and self._mcp:
            return await self._call(peer, self._mcp)
        if path not in (b"/metrics", b"/healthz", b"/readyz"):
            paths = f"{'/mcp, ' if self._mcp else ''}/metrics, /healthz and /readyz"
            return Response(404, f"pondpool serves {paths}\n".encode())
        if peer.request.method not in (b"GET", b"HEAD"):
            return Response(405, b"", ((b"allow", b"GET, HEAD"),))
        if path == b"/metrics":
            return self._metrics(peer, host)
        return Response(200, b"ok\n") if path == b"/healthz" else self._readiness()

    async def _call(self, peer: Peer, mcp: McpEndpoint) -> Response:
        grant = self._grant(peer)
        if grant.scope is None:
            raise Refusal(403, "scope", "this token is for /metrics alone")
        if peer.request.method != b"POST":  # there is no session to stream from, or to end
            return Response(405, b"", ((b"allow", b"POST"),))
        body = await peer.body()
        peer.busy = True
        return await mcp(peer, body, Client(name=grant.name, scope=grant.scope))

    def _metrics(self, peer: Peer, host: str) -> Response:
        proxied = not is_loopback(host) or any(map(peer.header, _PROXY_HEADERS))
        if self._mcp and (self._exposed or proxied) and not self._grant(peer).sees_metrics:
            raise Refusal(403, "scope", "a token with a scope cannot read /metrics")
        text = self._service.recall.metrics.render()
        return Response(200, text, ((b"content-type", CONTENT_TYPE.encode()),))

    def _readiness(self) -> Response:
        roles = self._service.recall.pool.snapshot()
        down = [r.role for r in roles if not r.healthy and r.role not in _BACKGROUND_ROLES]
        if down:
            return Response(
                503, f"no {' or '.join(down)} is ready: see `pondpool status`\n".encode()
            )
        if (holder := self._service.recall.autosync.blocked_by) and holder.is_stopped:
            return Response(503, b"a stopped process holds the archive: see `pondpool status`\n")
        return Response(200, b"ready\n")

    def _grant(self, peer: Peer) -> Grant:
        scheme, _, secret = (peer.header(b"authorization") or b"").partition(b" ")
        grant = self._service.tokens.grant_for(secret.strip())
        if scheme.lower() != b"bearer" or grant is None:
            advice = "send a valid token, as `Authorization: Bearer <token>`"
            raise Refusal(401, "token", advice, (b"www-authenticate", b'Bearer realm="pondpool"'))
        return grant

    def _checked_host(self, peer: Peer) -> str:
        """A web page can make a browser call this port, under a name of the page's choosing."""
        settings = self._service.recall.config.serve
        authority = (peer.header(b"host") or b"").decode("latin-1").lower()
        host = _without_port(authority)
        named = {_without_port(name.lower()) for name in (*settings.allowed_hosts, settings.host)}
        if not (is_loopback(host) or host in named or (self._exposed and address_in(host))):
            raise Refusal(421, "host", "unknown Host; add the name to serve.allowed_hosts")
        origin = peer.header(b"origin")
        own = (f"http://{authority}", f"https://{authority}")
        if origin is not None and origin.decode("latin-1").lower() not in own:
            raise Refusal(403, "origin", "requests from other sites' pages are refused")
        return host


def _without_port(authority: str) -> str:
    return re.sub(r":\d*\Z", "", authority)
