"""Why pondpool has an ASGI host of its own. If one of these fails, think again about hypercorn.

Each shows a promise of docs/service.md that no middleware could keep, since the application
never hears of the connection or cannot end it. test_http.py shows our host keeping them.
"""

from contextlib import asynccontextmanager

import trio
from hypercorn.config import Config
from hypercorn.trio import serve


@asynccontextmanager
async def connection_to(handle):
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await handle(send)
        else:
            await receive()
            await send({"type": "lifespan.startup.complete"})
            await trio.sleep_forever()

    config = Config.from_mapping(bind="127.0.0.1:0", read_timeout=0.3, keep_alive_timeout=0.3)
    async with trio.open_nursery() as nursery:
        (url,) = await nursery.start(serve, app, config)
        async with await trio.open_tcp_stream("127.0.0.1", int(url.rpartition(":")[2])) as stream:
            yield stream
        nursery.cancel_scope.cancel()


async def test_a_stalled_head_gets_no_408_and_the_application_cannot_count_or_drop_it():
    heard = []

    async def handle(send):
        heard.append(send)

    async with connection_to(handle) as stream:
        await stream.send_all(b"POST /mcp HTTP/1.1\r\nHo")
        assert await stream.receive_some() == b""
    assert heard == []


async def test_no_deadline_ends_a_write_to_a_client_that_does_not_read():
    writing, gave_up = trio.Event(), trio.Event()

    async def handle(send):
        await send({"type": "http.response.start", "status": 200, "headers": []})
        writing.set()
        with trio.move_on_after(0.1):
            await send({"type": "http.response.body", "body": b"x" * (32 << 20)})
        gave_up.set()

    async with connection_to(handle) as stream:
        await stream.send_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        await writing.wait()
        with trio.move_on_after(0.25):
            await gave_up.wait()
        assert not gave_up.is_set()
