"""`pondpool mcp`: one client on stdin and stdout."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio
from trio.lowlevel import FdStream

from pondpool.config import ConfigError
from pondpool.service.app import Client
from pondpool.service.connection import Connection
from pondpool.service.lifecycle import Service
from pondpool.service.tasks import open_background

logger = logging.getLogger(__name__)

_REBIND_SECONDS = 5.0


async def serve_stdio(client: Client, service: Service) -> None:
    recall = service.recall
    async with _claim_stdio() as (incoming, outgoing), open_background() as background:
        if (port := recall.config.metrics_port) is not None:
            background.start_soon(_serve_metrics, service, port)
        with recall.metrics.connections.labels("stdio").track_inprogress():
            connection = Connection(recall, client, incoming, outgoing, outgoing.fileno())
            await connection.serve(service.stopping)


@asynccontextmanager
async def _claim_stdio() -> AsyncIterator[tuple[FdStream, FdStream]]:
    """Keep the protocol on private descriptors, out of reach of any stray print."""
    async with FdStream(os.dup(0)) as incoming, FdStream(os.dup(1)) as outgoing:
        os.dup2(2, 1)
        yield incoming, outgoing


async def _serve_metrics(service: Service, port: int) -> None:
    """Recall matters more than its metrics, and the port may be a predecessor's for a moment."""
    from pondpool.service.web.listening import listen, url_of
    from pondpool.service.web.routes import serve_http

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
    service.url = url_of(listeners)
    logger.info("metrics at %s/metrics", service.url)
    await serve_http(service, listeners, mcp=None)
