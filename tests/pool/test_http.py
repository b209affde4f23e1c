"""Workers at a URL, against a real server on loopback."""

import json
import logging
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pondpool.pool import CallReplayed, Unavailable, WorkerReady, WorkerSpec, open_pool
from tests.pool.fakes import TOOLS, ask, gather

HEADERS = {"Authorization": "Bearer hunter2"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(self.headers.get("Authorization"))
        method = request["method"].replace("server/discover", "initialize")
        is_due = method == self.server.faulty_method and self.server.faults
        match self.server.faults.pop(0) if is_due else None:
            case None if "id" in request:
                self.reply(200, {"jsonrpc": "2.0", "id": request["id"], "result": result(request)})
            case None:
                self.reply(202)
            case "hang up":
                self.connection.close()
            case int(status):
                self.reply(status)
            case str(elsewhere):
                self.reply(307, Location=elsewhere)

    def do_GET(self):
        self.reply(405)

    do_DELETE = do_GET  # noqa: N815

    def reply(self, status, body=None, **headers):
        data = json.dumps(body).encode() if body else b""
        self.send_response(status)
        fixed = {"Content-Type": "application/json", "Mcp-Session-Id": "s"}
        for name, value in (fixed | headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def result(request):
    match request["method"]:
        case "initialize":
            info = {"name": "remote", "version": "1"}
            version = request["params"]["protocolVersion"]
            return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list":
            return {"tools": TOOLS}
        case "resources/read":
            return {"contents": [{"uri": request["params"]["uri"], "text": "read"}]}
    return {"content": [{"type": "text", "text": json.dumps(request["params"]["arguments"])}]}


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(faulty_method=None, faults=()):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.seen, server.faulty_method, server.faults = [], faulty_method, list(faults)
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        server.spec = WorkerSpec("w", url=server.url, headers=HEADERS)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


async def test_calls_and_reads_carry_the_headers():
    with serving() as server:
        async with open_pool([server.spec]) as pool:
            assert await pool.server_name("w") == "remote"
            answers = await gather(*(ask(pool, n=n) for n in range(10)))
            assert (await pool.read("w", "notes://1")).contents[0].text == "read"
    assert answers == [{"n": n} for n in range(10)]
    assert set(server.seen) == {"Bearer hunter2"}


@pytest.mark.parametrize("fault", ["hang up", 404, 503])
async def test_a_lost_connection_or_session_is_redialled_and_the_call_replayed(events, fault):
    with serving("tools/call", [fault]) as server:
        async with open_pool([server.spec], on_event=events.append) as pool:
            assert await ask(pool, n=1) == {"n": 1}
    assert (len(events.of(WorkerReady)), len(events.of(CallReplayed))) == (2, 1)


async def test_headers_follow_no_redirect_and_show_in_no_error_event_or_log(events, caplog):
    caplog.set_level(logging.DEBUG)
    told = []
    with serving() as elsewhere:
        for fault, cause in [(elsewhere.url, "not followed"), (401, "HTTP 401 Unauthorized")]:
            with serving("initialize", [fault] * 9) as server:
                async with open_pool([server.spec], on_event=events.append) as pool:
                    with pytest.raises(Unavailable, match=cause) as caught:
                        await ask(pool)
                    told += [caught.value, pool.snapshot(), server.spec]
    assert elsewhere.seen == []
    assert "hunter2" not in f"{told} {events} {caplog.text}"


async def test_a_server_that_is_down_is_reported():
    with serving() as server:
        pass
    async with open_pool([server.spec]) as pool:
        with pytest.raises(Unavailable, match="could not start: it failed"):
            await ask(pool)
