"""Faults of a pond's store or of a proxy before it, which the real ones will not make on demand."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pondpool.backends.pond import connection, losses
from pondpool.config import load_config
from pondpool.contract.jobs import FindMissing
from pondpool.engine.sync.missing import find_missing
from tests.pond import rig
from tests.support.history import write_session

PASSING = [
    429,
    500,
    503,
    {"code": -32014, "message": "storage operation failed"},
    {"code": -32603, "message": "sql failed: reset; the store failed transiently - retry"},
]
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "pond", "version": "0"},
    },
    "tools/list": {
        "tools": [
            {
                "name": "pond_sql",
                "inputSchema": {"type": "object"},
                "annotations": {"readOnlyHint": True},
            }
        ]
    },
    "tools/call": {"content": [{"type": "text", "text": "1 row(s) in 1 ms; showing 1."}]},
}


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Gives the reply to a query whose attempts meet these faults, one each."""
    monkeypatch.setattr(connection, "_RETRY_PAUSES", (0, 0))
    faults = []

    class Pond(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            fault = faults.pop(0) if faults and "SELECT 7" in str(request) else None
            reply = {"error": fault} if fault else {"result": RESULTS.get(request["method"], {})}
            is_answered = "id" in request and not isinstance(fault, int)
            self.send_response(200 if is_answered else fault or 202)
            self.send_header("content-type", "application/json")
            self.end_headers()
            if is_answered:
                answer = {"jsonrpc": "2.0", "id": request["id"], **reply}
                self.wfile.write(json.dumps(answer).encode())

    def ask(*met):
        faults[:] = met
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        with rig.opened(rig.environment(tmp_path), url=url) as recall:
            return recall.call("pond_sql", {"query": "SELECT 7"})

    with ThreadingHTTPServer(("127.0.0.1", 0), Pond) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield ask
        server.shutdown()


@pytest.mark.parametrize("fault", PASSING, ids=str)
def test_a_passing_fault_is_retried_and_then_unavailable(ask, fault):
    assert ask(fault).code is None
    assert ask(*[fault] * 20).code == "unavailable"


def test_a_lasting_fault_is_not_retried(ask):
    assert ask({"code": -32016, "message": "a bug"}).code == "internal"


def test_only_sessions_that_pond_should_have_by_now_are_missing(home):
    for name, key in [("held", "main"), ("lost", "main"), ("nightly", "cron:backup")]:
        write_session(home, name, ["Fire the kiln."], key=f"agent:main:{key}:{name}")
    write_session(home, "silent", [], key="agent:main:silent")
    roots = (str(home / ".openclaw"),)
    assert find_missing(FindMissing(roots, ("held",), 2**42)) == ("lost", "nightly")
    assert find_missing(FindMissing(roots, ("held",), 2**42, ("cron",))) == ("lost",)
    assert find_missing(FindMissing(roots, (), 1)) == ()


def test_an_adapter_s_loss_stands_until_a_sync_has_none(home):
    config = load_config()
    reason = "bad line: password=Tr0ub4dor&3xyz"
    [problem] = losses.note_adapters(
        config, [losses.Adapter("codex-cli", skipped_files=2, first_skip_reason=reason)]
    )
    assert problem.source == "codex"
    assert "could not read 2 files: bad line" in problem.message
    assert "Tr0ub4dor" not in problem.message
    assert losses.known(config, since=0) == [problem]
    assert losses.known(config, since=2**40) == []
