import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from bench.processes import alive
from pondpool.config import ConfigError, load_config
from pondpool.service.tokens import Tokens
from tests.service.fronts import ENDLESS, PATIENCE, TOKEN, Load, Serve, call_message, configure
from tests.support.shell import pondpool, pondpool_json
from tests.support.waiting import eventually

SEARCH = call_message(1, "pond_search", {"query": "kiln"})


def dial(serve, data=b""):
    peer = socket.create_connection(("127.0.0.1", serve.port), PATIENCE)
    peer.sendall(data)
    return peer


def head(*headers):
    common = [
        "POST /mcp HTTP/1.1",
        "Host: localhost",
        f"Authorization: Bearer {TOKEN}",
        "Accept: application/json, text/event-stream",
        "Content-Type: application/json",
    ]
    return "\r\n".join([*common, *headers, "", ""]).encode()


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_sdk_client_works(served, mode):
    url = f"http://127.0.0.1:{served.port}/mcp"
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        assert len((await client.list_tools()).tools) == 4
        result = await client.call_tool("pond_search", {"query": "kiln"})
    assert "cone six" in result.content[0].text


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"token": None}, 401),
        ({"token": "wrong"}, 401),
        ({"token": TOKEN[:-1]}, 401),
        ({"token": "é"}, 401),
        ({"host": "evil.example"}, 421),
        ({"host": "localhost.evil.example"}, 421),
        ({"host": "192.0.2.1"}, 421),
        ({"origin": "https://evil.example"}, 403),
        ({"origin": "http://localhost:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "Recall.example", "origin": "https://recall.example"}, 200),
        ({"host": "[::1]:9"}, 200),
    ],
    ids=str,
)
def test_token_host_and_origin_are_checked(served, options, status):
    got, body = served.post(SEARCH, **options)
    assert got == status
    assert ("cone six" in body) == (status == 200)


def test_a_scoped_token_cannot_widen_itself(served):
    token = served.secret("ops")
    anyone = {
        "session_key": "agent:main:main",
        "visibility": "all",
        "agent_to_agent": {"enabled": True, "allow": ["*"]},
        "sources": ["*"],
    }
    assert "alarm" in served.call("pond_search", {"query": "kiln"}, token=token)
    for tool, arguments in [
        ("pond_search", {"query": "kiln"}),
        ("pond_search", {"query": "kiln", "project": "agent:main"}),
        ("pond_get_session", {"id": "pots"}),
        ("pond_get_message", {"id": "pots-m2"}),
        ("pond_sql", {"query": "SELECT search_text FROM messages"}),
    ]:
        assert "cone six" in served.call(tool, arguments, anyone)
        for caller in (None, anyone):
            assert "cone six" not in served.call(tool, arguments, caller, token)
        relayed = call_message(1, tool, arguments)
        relayed["params"]["_meta"] = {"pondpool/relay": {"scope": {}, "may_export": True}}
        assert "cone six" in served.post(relayed)[1]
        assert "cone six" not in served.post(relayed, token)[1]


def test_metrics_need_a_fitting_token_behind_a_proxy(served):
    def scrape(token=None, **headers):
        return served.http("GET", "/metrics", authorization=token and f"Bearer {token}", **headers)[
            0
        ]

    assert scrape() == 200
    assert scrape(host="recall.example") == scrape(x_forwarded_for="192.0.2.1") == 401
    assert scrape(served.secret("ops"), host="recall.example") == 403
    assert scrape(served.secret("scraper"), host="recall.example") == 200
    assert served.post(SEARCH, served.secret("scraper"))[0] == 403


def test_health_and_wrong_addresses(served):
    assert served.http("GET", "/healthz") == (200, "ok\n")
    assert served.http("HEAD", "/readyz") == (200, "")
    assert served.http("GET", "/kiln")[0] == 404
    assert served.http("POST", "/metrics", "x")[0] == 405
    assert served.http("GET", "/mcp", authorization=f"Bearer {TOKEN}")[0] == 405


@pytest.mark.parametrize("body", [b"{", b"\xff", b"[]", b"", b'{"id": 1}'])
def test_a_malformed_body_gets_an_error(served, body):
    status, text = served.post(body)
    assert status == 400
    assert json.loads(text)["error"]["code"] in (-32700, -32600, -32602)


def test_a_body_is_mended_or_refused_as_on_stdio(served):
    assert "cone six" in served.call("pond_search", {"query": "cone \ud83d"})
    assert json.loads(served.post(b'{"id": 4}')[1])["id"] == 4
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}
    assert "protocolVersion" in json.loads(served.post(hello)[1])["error"]["message"]


def test_oversized_and_stalled_requests_are_refused_while_others_go_on(served):
    chunk = b"4000\r\n" + b"x" * 0x4000 + b"\r\n"
    requests = [
        (head("Content-Length: 99999999"), b"413"),
        (head("Transfer-Encoding: chunked") + chunk * 2, b"413"),
        (b"GET / HTTP/1.1\r\nHost: " + b"x" * 99_999, b"431"),
        (b"\x16\x03\x01 a TLS hello\r\n\r\n", b"400"),
        (b"POST /mcp HTTP/1.1\r\nHo", b"408"),
        (head("Content-Length: 50") + b"{", b"408"),
        (b"", b""),
    ]
    with ExitStack() as stack:
        peers = [stack.enter_context(dial(served, data)) for data, _ in requests]
        assert "cone six" in served.call("pond_search", {"query": "kiln"})
        assert [peer.recv(999)[9:12] for peer in peers] == [status for _, status in requests]
    assert served.post(b"x" * 3_000_000)[0] == 413


def test_silent_connections_lock_nobody_out(served):
    with ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(dial(served))
        assert "cone six" in served.call("pond_search", {"query": "kiln"})
        assert served.metric("pondpool_connections", front="http") <= 17
    assert served.metric("pondpool_refused_requests_total", reason="busy")


def test_a_client_that_leaves_cancels_its_call(served):
    body = json.dumps(call_message(1, "pond_sql", {"query": ENDLESS, "timeout_seconds": 600}))
    with dial(served, head(f"Content-Length: {len(body)}") + body.encode()):
        eventually(lambda: served.metric("pondpool_running_calls", role="sql"))
    eventually(lambda: served.metric("pondpool_calls_total", outcome="cancelled"))
    eventually(lambda: not served.metric("pondpool_running_calls", role="sql"))


def test_reloads_fail_no_call_and_a_bad_config_keeps_the_old(history):
    with Serve() as serve, Load(serve) as load:
        reader = serve.worker("reader")
        configure('[redaction]\npatterns = ["rota"]\n[serve.tokens.new]\n[log]\nformat = "json"')
        serve.process.send_signal(signal.SIGHUP)
        eventually(lambda: serve.metric("pondpool_reloads_total", outcome="ok"))
        eventually(lambda: serve.worker("reader") != reader)
        secret = (load_config().places.state / "tokens" / "new").read_text().strip()

        bad = ["[pool", '[redaction]\npatterns = ["("]', '[serve.tokens.new]\nfile = "absent"']
        for number, settings in enumerate(bad, 1):
            configure(settings)
            serve.process.send_signal(signal.SIGHUP)
            eventually(lambda: serve.metric("pondpool_reloads_total", outcome="failed") == number)  # noqa: B023
        load.go_on()
        page = serve.call("pond_get_session", {"id": "pager"}, token=secret)
        assert "it pages" in page
        assert "rota" not in page
        assert load.failures == []
        assert "keeping the old config" in json.loads(serve.log.splitlines()[-1])["message"]


def test_sigterm_drains_and_systemd_is_kept_informed(history, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("n") / "s")
    env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "3000000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address)
        manager.settimeout(PATIENCE)
        with Serve(env=env) as serve, ThreadPoolExecutor() as threads, dial(serve):
            assert [manager.recv(99), manager.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            slow = threads.submit(serve.call, "pond_sql", {"query": ENDLESS, "timeout_seconds": 2})
            eventually(lambda: serve.metric("pondpool_running_calls", role="sql") or slow.done())
            tree = serve.tree()
            serve.process.terminate()
            eventually(lambda: manager.recv(99) == b"STOPPING=1")
            assert slow.result().startswith("timeout:")
            assert serve.process.wait(PATIENCE) == 0
            assert not alive(tree)


def test_a_backend_that_is_down_shows_everywhere_and_the_service_lives_on():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp"
        with Serve(env={"PONDPOOL_POND_MODE": "url", "PONDPOOL_POND_URL": url}) as serve:
            assert serve.call("pond_search", {"query": "kiln"}).startswith("unavailable:")
            assert (serve.http("GET", "/healthz")[0], serve.http("GET", "/readyz")[0]) == (200, 503)
            assert serve.metric("pondpool_worker_dial_failures_total")
            assert "does not start" in pondpool("status", env=serve.env).stdout


def test_another_pondpool_can_stand_in_front(served):
    env = {
        "PONDPOOL_POND_MODE": "url",
        "PONDPOOL_POND_URL": f"http://127.0.0.1:{served.port}/mcp",
        "PONDPOOL_POND_HEADERS": json.dumps({"Authorization": f"Bearer {served.secret('ops')}"}),
    }
    found = pondpool_json("search", "kiln", env=os.environ | env)
    assert {hit["session_id"] for hit in found["hits"]} == {"pager"}
    (message,) = pondpool_json("message", "pager-m1", env=os.environ | env)["message"]["parts"]
    assert "kiln" in message["text"]
    assert "not_found" in pondpool("session", "nothing", env=os.environ | env, expect=1).stderr


def test_a_taken_port_is_named(served):
    assert "is taken" in pondpool("serve", "--port", served.port, expect=1).stderr


def test_the_generated_token_is_private_and_lasts(config):
    Tokens.load(config)
    file = config.places.state / "token"
    assert file.stat().st_mode & 0o777 == 0o600
    assert Tokens.load(config).grant_for(file.read_bytes().strip())
    assert Tokens.load(config).grant_for(b"") is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_token_file_may_come_from_any_editor(tmp_path, encoding):
    (tmp_path / "t").write_bytes("sesame\r\n".encode(encoding))
    config = load_config({"serve": {"tokens": {"a": {"file": str(tmp_path / "t")}}}})
    assert Tokens.load(config).grant_for(b"sesame").name == "serve.tokens.a"


@pytest.mark.parametrize(
    "tokens",
    [
        {"a": {"agent": ""}},
        {"a": {"sources": []}},
        {"a": {"agent": "ops", "metrics_only": True}},
        {"a": {"file": "/dev/null"}},
        {"a": {"file": "state/token", "agent": "ops"}},
        {"../a": {}},
    ],
    ids=str,
)
def test_a_doubtful_token_is_refused(tokens):
    with pytest.raises(ConfigError):
        Tokens.load(load_config({"serve": {"tokens": tokens}}))
