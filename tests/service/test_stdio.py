import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import trio
from mcp import Client, StdioServerParameters

from bench.processes import alive
from tests.service.fronts import (
    ENDLESS,
    INITIALIZE,
    PATIENCE,
    Mcp,
    call_message,
    configure,
    text_of,
)
from tests.support.shell import PONDPOOL, pondpool
from tests.support.waiting import eventually


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_sdk_client_calls_every_tool_and_ten_at_once(history, mode):
    server = StdioServerParameters(
        command=PONDPOOL[0], args=[*PONDPOOL[1:], "mcp"], env=dict(os.environ)
    )
    calls = {
        "pond_search": {"query": "kiln"},
        "pond_get_session": {"id": "pots"},
        "pond_get_message": {"id": "pots-m2"},
        "pond_sql": {"query": "SELECT search_text FROM messages"},
    }
    async with Client(server, mode=mode) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == set(calls)
        for tool, arguments in calls.items():
            assert "cone six" in (await client.call_tool(tool, arguments)).content[0].text

        async def ask(number):
            result = await client.call_tool("pond_get_session", {"id": f"absent-{number}"})
            assert result.is_error
            assert f"absent-{number} " in result.content[0].text

        async with trio.open_nursery() as nursery:
            for number in range(10):
                nursery.start_soon(ask, number)


def test_bad_lines_and_a_taken_metrics_port_cost_themselves_alone(history):
    huge = call_message(41, "pond_search", {"query": "secretword" * 500_000})
    id_last = {**{key: huge[key] for key in ("method", "params", "jsonrpc")}, "id": 42}
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        Mcp("--metrics-port", taken.getsockname()[1]) as mcp,
    ):
        for line, request_id, complaint in [
            (b"\xff\xfe", None, "UTF-8"),
            (b'{"jsonrpc":"2.0","id":40,"method":"secretword', 40, "not JSON"),
            (huge, 41, "limit"),
            (id_last, 42, "limit"),
            ({"jsonrpc": "2.0", "id": 43, "method": "secretword"}, 43, "not found"),
            (call_message(44, "pond_search", "secretword"), 44, "arguments"),
            (call_message(45, "secretword", {}), 45, "pond_search"),
        ]:
            mcp.send(line)
            answer = mcp.receive()
            assert answer["id"] == request_id
            assert complaint in answer["error"]["message"]
        assert mcp.call("pond_search", {"query": "secretword", "limit": "x"}).startswith("invalid:")
        assert "cone six" in mcp.call("pond_search", {"query": "kiln"})
        assert "secretword" not in mcp.log
        assert "is taken" in mcp.log


def test_a_gateway_fails_closed_and_exports_metrics(history):
    with Mcp("--gateway", env={"PONDPOOL_METRICS_PORT": "0"}) as mcp:
        for caller in (None, {}, "main", {"session_key": "agent:main:main", "visibility": "every"}):
            assert mcp.call("pond_search", {"query": "kiln"}, caller).startswith("forbidden:")
        found = mcp.call("pond_search", {"query": "kiln"}, {"session_key": "agent:ops:main"})
        assert "alarm" in found
        assert "cone six" not in found
        assert mcp.metric("pondpool_calls_total", tool="pond_search", outcome="forbidden") == 4
        assert mcp.http("POST", "/mcp")[0] == 404


def test_a_client_that_gave_up_on_its_probe_can_still_shake_hands(history):
    """Copilot CLI does so when the server is slow to start."""
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    probe = {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
    requests = [
        {"jsonrpc": "2.0", "id": 0, "method": "server/discover", "params": probe},
        {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": INITIALIZE},
        call_message(2, "pond_search", {"query": "kiln"}),
    ]
    done = pondpool("mcp", input="\n".join(map(json.dumps, requests)))
    answers = list(map(json.loads, done.stdout.splitlines()))
    assert ["result" in answer for answer in answers] == [True] * 3
    assert "cone six" in text_of(answers[2])


def test_requests_piped_in_are_answered_before_it_ends(history):
    opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": INITIALIZE}
    requests = [opening, call_message(1, "pond_search", {"query": "kiln"})]
    done = pondpool("mcp", input="\n".join(map(json.dumps, requests)))
    assert "pond_search" in json.loads(done.stdout.splitlines()[0])["result"]["instructions"]
    assert "cone six" in text_of(json.loads(done.stdout.splitlines()[1]))
    assert done.stderr == ""


def test_in_a_flood_every_call_is_answered_or_refused_once(history):
    opening = {"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": INITIALIZE}
    calls = [call_message(n, "pond_search", {"query": "kiln"}) for n in range(3000)]
    done = pondpool("mcp", input="\n".join(map(json.dumps, [opening, *calls])))
    answers = [json.loads(line) for line in done.stdout.splitlines()[1:]]
    assert sorted(answer["id"] for answer in answers) == list(range(3000))
    kinds = {text_of(answer).partition(":")[0] for answer in answers}
    assert kinds == {"pond_search", "overloaded"}


def test_a_bug_in_answering_one_call_spares_the_connection(history):
    script = """
from pondpool.__main__ import main
from pondpool.recall import Pipeline, Reply
Pipeline.refuse = lambda *_: Reply("\\ud800")  # which cannot be encoded
main()
"""
    opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": INITIALIZE}
    calls = [call_message(1, "pond_sql", {}), call_message(2, "pond_search", {"query": "kiln"})]
    lines = "\n".join(map(json.dumps, [opening, *calls]))
    done = subprocess.run(
        [sys.executable, "-c", script, "mcp"], input=lines, capture_output=True, text=True
    )
    _, failed, answered = map(json.loads, done.stdout.splitlines())
    assert failed["error"]["code"] == -32603
    assert "cone six" in text_of(answered)


def test_nothing_is_left_after_the_service_is_killed(history):
    with Mcp() as mcp:
        mcp.send(call_message(1, "pond_sql", {"query": ENDLESS, "timeout_seconds": 600}))
        mcp.worker("sql")
        tree = mcp.tree()
        assert not any(c.status == "LISTEN" for p in tree for c in p.net_connections())
        mcp.process.kill()
        eventually(lambda: not alive(tree))


def test_nothing_is_left_after_the_client_is_killed_in_mid_call(history):
    opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": INITIALIZE}
    endless = call_message(1, "pond_sql", {"query": ENDLESS, "timeout_seconds": 600})
    requests = [opening, endless, call_message(2, "pond_search", {"query": "kiln"})]
    script = f"""
import subprocess, sys
child = subprocess.Popen({[*PONDPOOL, "mcp"]}, stdin=-1, stdout=-1, bufsize=0)
child.stdin.write({"".join(json.dumps(each) + chr(10) for each in requests).encode()})
child.stdout.readline(), child.stdout.readline()
print(flush=True), sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1) as client:
        client.stdout.readline()
        tree = psutil.Process(client.pid).children(recursive=True)
        client.kill()
    assert len(tree) > 2
    eventually(lambda: not alive(tree))


def test_a_cancelled_call_frees_its_worker_and_sigterm_ends_cleanly(history):
    with Mcp("--metrics-port", 0) as mcp:
        mcp.send(call_message(1, "pond_sql", {"query": ENDLESS, "timeout_seconds": 600}))
        eventually(lambda: mcp.metric("pondpool_running_calls", role="sql"))
        mcp.send(
            {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        )
        assert "42" in mcp.call("pond_sql", {"query": "SELECT 6 * 7"})
        assert mcp.metric("pondpool_calls_total", outcome="cancelled") == 1
        mcp.process.send_signal(signal.SIGTERM)
        assert mcp.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [("[pool]\nreeders = 1", "pool.readers"), ('[redaction]\npatterns = ["("]', "pattern")],
)
def test_bad_settings_are_named(settings, complaint):
    configure(settings)
    assert complaint in pondpool("mcp", input="", expect=1).stderr


def test_an_empty_limit_is_not_taken_for_none():
    assert "empty" in pondpool("mcp", "--agent", "", input="", expect=2).stderr


def test_nor_is_the_home_folder_taken_for_a_repo(home):
    assert "--project" in pondpool("mcp", "--this-repo", input="", cwd=home, expect=1).stderr


def test_a_log_that_nobody_reads_stalls_no_call(history):
    opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": INITIALIZE}
    requests = [opening, *(call_message(number, "pond_sql", {}) for number in range(1, 2500))]
    unread, log = os.pipe()
    done = subprocess.run(
        [*PONDPOOL, "mcp"],
        input="\n".join(map(json.dumps, requests)).encode(),
        stdout=subprocess.PIPE,
        stderr=log,
        env={**os.environ, "PONDPOOL_LOG_LEVEL": "debug"},
        timeout=PATIENCE,
    )
    os.close(unread), os.close(log)
    assert len(done.stdout.splitlines()) == len(requests)
