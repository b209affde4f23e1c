"""A worker at a streamable HTTP endpoint. Imported only when a spec has a URL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

import httpx2
from mcp.client.streamable_http import streamable_http_client

from .types import Streams, WorkerSpec

# These speak of the endpoint rather than of one call, so they end the connection.
_ENDPOINT_FAULTS = {401, 403, 421, 502, 503, 504}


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
