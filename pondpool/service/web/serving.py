"""`pondpool serve`: MCP over streamable HTTP, beside metrics and health."""

import logging
from collections.abc import MutableMapping, Sequence
from functools import partial
from typing import Any

import trio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from pondpool.service import systemd
from pondpool.service.app import Client
from pondpool.service.decoding import decode, encode
from pondpool.service.lifecycle import Service
from pondpool.service.mcp import Context, mcp_server
from pondpool.service.tasks import open_background
from pondpool.service.tokens import main_token_place
from pondpool.service.web.listening import is_loopback, url_of
from pondpool.service.web.routes import serve_http
from pondpool.service.web.server import Peer, Response

logger = logging.getLogger(__name__)

_CLIENT = "pondpool.client"


async def serve_web(listeners: Sequence[trio.SocketListener], service: Service) -> None:
    # Stateless: each request brings its own token, and there is no session to idle or hijack.
    manager = StreamableHTTPSessionManager(
        mcp_server(service.recall, _client_of),
        stateless=True,
        json_response=True,
        max_request_body_size=1 << 62,  # ours applies before this one
    )
    service.url = url_of(listeners)
    token = main_token_place(service.recall.config)
    logger.info("serving %s/mcp, with the token in %s", service.url, token)
    if not is_loopback(listeners[0].socket.getsockname()[0]):
        logger.warning("listening beyond loopback, in plain HTTP: put a TLS proxy in front")
    async with manager.run(), open_background() as background:
        background.start_soon(systemd.report_until, service.stopping)
        await serve_http(service, listeners, partial(_answer, service, manager))


def _client_of(context: Context) -> Client:
    assert context.request is not None
    client: Client = context.request.scope[_CLIENT]
    return client


async def _answer(
    service: Service, manager: StreamableHTTPSessionManager, peer: Peer, body: bytes, client: Client
) -> Response:
    """A body is mended or refused as a line on stdio is: the SDK would name no cause and no id."""
    message = decode(body, len(body))
    if isinstance(message, list):
        service.recall.metrics.refusals.labels("malformed").inc()
        return Response(400, encode(message[0]), ((b"content-type", b"application/json"),))
    return await _exchange(manager, peer, encode(message), client)


async def _exchange(
    manager: StreamableHTTPSessionManager, peer: Peer, body: bytes, client: Client
) -> Response:
    """Run one request through the SDK's ASGI application. A client that leaves cancels it."""
    scope = {
        "type": "http",
        "method": "POST",
        "path": "/mcp",
        "query_string": b"",
        "headers": list(peer.request.headers),
        _CLIENT: client,
    }
    unread = [{"type": "http.request", "body": body}]
    sent: list[MutableMapping[str, Any]] = []

    async def receive() -> dict[str, Any]:
        if not unread:
            await trio.sleep_forever()
        return unread.pop()

    async def send(message: MutableMapping[str, Any]) -> None:
        sent.append(message)

    async def cancel_when_gone() -> None:
        await peer.wait_until_gone()
        peer.scope.cancel()

    async with open_background() as background:
        background.start_soon(cancel_when_gone)
        await manager.handle_request(scope, receive, send)
    start, *parts = sent
    headers = tuple(header for header in start["headers"] if header[0] != b"content-length")
    return Response(start["status"], b"".join(part.get("body", b"") for part in parts), headers)
