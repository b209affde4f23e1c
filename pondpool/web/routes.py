"""The paths that pondpool serves, and the fronts that serve them."""

import logging
import sys
from collections.abc import Sequence

import trio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pondpool.config import ConfigError
from pondpool.pool.client import encode
from pondpool.service.app import Client
from pondpool.service.decoding import decode
from pondpool.service.lifecycle import Service
from pondpool.service.mcp import Context, mcp_server
from pondpool.service.metrics import CONTENT_TYPE
from pondpool.service.tasks import open_background
from pondpool.service.tokens import main_token_place
from pondpool.web.access import check_host, grant_of, is_loopback, may_be_remote, service_of
from pondpool.web.server import Refusal, Server, listen, url_of

logger = logging.getLogger(__name__)

_REBIND_SECONDS = 5.0
# Without these, answers grow stale or lexical, but they still come.
_BACKGROUND_ROLES = ("syncer", "embedder", "backfill")


async def metrics(request: Request) -> Response:
    service = service_of(request)
    if service.kind == "serve" and may_be_remote(request) and not grant_of(request).sees_metrics:
        raise Refusal(403, "scope", "a token with a scope cannot read /metrics")
    return Response(service.recall.metrics.render(), media_type=CONTENT_TYPE)


async def health(_: Request) -> Response:
    return PlainTextResponse("ok\n")


async def readiness(request: Request) -> Response:
    recall = service_of(request).recall
    roles = recall.pool.snapshot()
    if down := [r.role for r in roles if not r.healthy and r.role not in _BACKGROUND_ROLES]:
        return PlainTextResponse(f"no {' or '.join(down)} is ready: see `pondpool status`\n", 503)
    if (holder := recall.autosync.blocked_by) and holder.is_stopped:
        return PlainTextResponse(
            "a stopped process holds the archive: see `pondpool status`\n", 503
        )
    return PlainTextResponse("ready\n")


_MONITORING = [Route("/metrics", metrics), Route("/healthz", health), Route("/readyz", readiness)]
_MONITORING_ALONE = PlainTextResponse("pondpool serves /metrics, /healthz and /readyz\n", 404)


async def serve_web(listeners: Sequence[trio.SocketListener], service: Service) -> None:
    """Be the front of `pondpool serve`."""
    mcp = _McpEndpoint(service)
    routes = [Route("/mcp", mcp), *_MONITORING]
    token = main_token_place(service.recall.config)
    logger.info("serving %s/mcp, with the token in %s", url_of(listeners), token)
    logger.info("`pondpool web` opens the viewer")
    async with mcp.manager.run(), open_background() as background:
        background.start_soon(service.report_to_systemd)
        await _serve(service, listeners, routes, _viewer)


async def serve_viewer(listeners: Sequence[trio.SocketListener], service: Service) -> None:
    """Be the front of `pondpool web`."""
    await _serve(service, listeners, [], _viewer)


async def serve_metrics(service: Service, port: int) -> None:
    """Serve beside stdio. The port may be a predecessor's for a moment, so this keeps trying."""
    warned = False
    while True:
        try:
            listeners = await listen("127.0.0.1", port)
            break
        except ConfigError as error:
            if not warned:
                logger.warning("no metrics for now: %s", error)
            warned = True
            await trio.sleep(_REBIND_SECONDS)
    logger.info("metrics at %s/metrics", url_of(listeners))
    await _serve(service, listeners, _MONITORING, _MONITORING_ALONE)


async def _viewer(scope: Scope, receive: Receive, send: Send) -> None:
    """Jinja, Markdown and Pygments take memory, so they load when a page is first asked for."""
    from pondpool.web.viewer import viewer

    await viewer(scope, receive, send)


class _McpEndpoint:
    """The SDK's streamable HTTP application, behind a token."""

    def __init__(self, service: Service) -> None:
        def client_of(context: Context) -> Client:
            assert context.request is not None
            client: Client = context.request.state.client
            return client

        self.manager = StreamableHTTPSessionManager(
            mcp_server(service.recall, client_of),
            stateless=True,  # each request brings its token, and no session can idle or be taken
            json_response=True,
            max_request_body_size=sys.maxsize,  # `serve.max_body_bytes` applies, even if reloaded
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        grant = grant_of(request)
        if grant.scope is None:
            raise Refusal(403, "scope", "this token is for /metrics alone")
        if request.method != "POST":  # there is no session to stream from, or to end
            return await Response(None, 405, {"allow": "POST"})(scope, receive, send)
        request.state.client = Client(name=grant.name, scope=grant.scope)
        body = await request.body()
        if isinstance(message := decode(body, len(body)), list):
            service_of(request).recall.metrics.refusals.labels("malformed").inc()
            refusal = Response(encode(message[0]), 400, media_type="application/json")
            return await refusal(scope, receive, send)
        unread = [{"type": "http.request", "body": encode(message)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.manager.handle_request(scope, replay, send)


async def _serve(
    service: Service,
    listeners: Sequence[trio.SocketListener],
    routes: Sequence[Route],
    rest: ASGIApp,
) -> None:
    counters = service.recall.metrics

    def count(reason: str) -> None:
        counters.refusals.labels(reason).inc()

    def guard(app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                check_host(Request(scope))
                scope["path"] = scope["path"].rstrip("/") or "/"
                await app(scope, receive, send)
            except Refusal as refusal:
                count(refusal.reason)
                await refusal.response(scope, receive, send)

        return guarded

    async def serve_one(stream: trio.SocketStream) -> None:
        with counters.connections.labels("http").track_inprogress():
            await server.serve(stream)

    async def close_on_stop() -> None:
        await service.stopping.wait()
        server.close()

    app = Starlette(routes=routes, middleware=[Middleware(guard)])
    app.router.default = rest
    app.state.service = service
    app.state.exposed = not all(is_loopback(each.socket.getsockname()[0]) for each in listeners)
    if app.state.exposed:
        logger.warning("listening beyond loopback, in plain HTTP: put a TLS proxy in front")
    server = Server(app, lambda: service.recall.config.serve, count)
    service.url = url_of(listeners)
    async with open_background() as background:
        background.start_soon(close_on_stop)
        await service.serve(listeners, serve_one)
