"""The official MCP conformance suite against `pondpool serve`: `make test-conformance`."""

import json
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

import pytest

from tests.service.fronts import TOKEN, Serve
from tests.support.outside import with_node

SUITE = Path(__file__).parent / "node_modules" / ".bin" / "conformance"

# The suite calls two tools of its own sample server for a plain answer and for a failure.
STAND_INS = {b"test_simple_text": b"pond_search", b"test_error_handling": b"pond_sql"}

# Checks, as SCENARIO/ID, of what a server need not have.
NOT_OURS = [
    # Other capabilities than tools
    "completion-*",
    "logging-*",
    "prompts-*",
    "resources-*",
    "sep-2164-resource-*",
    "caching/*-prompts-*",
    "caching/*-resources-*",
    # Tools that ask the client for something, or that send more than one text
    "elicitation-*",
    "input-required-result-*",
    *(f"tools-call-{kind}/*" for kind in ("audio", "image", "embedded-resource", "mixed-content")),
    *(f"tools-call-{kind}/*" for kind in ("elicitation", "sampling", "with-*")),
    "server-stateless/*-undeclared-capability",
    "server-stateless/*-missing-capability-http-400",
    "server-stateless/*-no-independent-requests-on-stream",
    "server-stateless/*-no-log-without-loglevel",
    # Tools with a certain schema
    "json-schema-2020-12/*",
    "http-custom-header-server-validation/*",
]


class Proxy(socketserver.BaseRequestHandler):
    """Adds the token, which the suite cannot send, and puts the stand-ins' names in."""

    def handle(self):
        with socket.create_connection(self.server.upstream) as upstream, suppress(OSError):
            threading.Thread(target=self.copy_back, args=[upstream], daemon=True).start()
            while data := self.request.recv(1 << 16):
                for theirs, ours in STAND_INS.items():
                    data = data.replace(b'"%b"' % theirs, (b'"%b"' % ours).ljust(len(theirs) + 2))
                    data = data.replace(theirs, ours)
                token = b"Authorization: Bearer %b\r\n" % TOKEN.encode()
                upstream.sendall(data.replace(b" HTTP/1.1\r\n", b" HTTP/1.1\r\n" + token))

    def copy_back(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(1 << 16):
                self.request.sendall(data)
            self.request.shutdown(socket.SHUT_WR)


@contextmanager
def proxy_to(port):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.upstream = ("127.0.0.1", port)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}/mcp"
        finally:
            proxy.shutdown()


@pytest.fixture(scope="module")
def node():
    return with_node()


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_every_check_that_applies_passes(history, tmp_path, node, revision):
    with Serve() as serve, proxy_to(serve.port) as url:
        options = ["--url", url, "--suite", "all", "--spec-version", revision, "-o", tmp_path / "o"]
        # The suite needs a newer Node than Debian's.
        subprocess.run([SUITE, "server", *options], stdout=subprocess.DEVNULL, env=node)
    checks = [
        (f"{file.parent.name.removeprefix('server-').rsplit('-', 6)[0]}/{check['id']}", check)
        for file in tmp_path.glob("o/*/checks.json")
        for check in json.loads(file.read_text())
    ]
    ours = [(name, c) for name, c in checks if not any(fnmatch(name, each) for each in NOT_OURS)]
    passed = [name for name, check in ours if check["status"] == "SUCCESS"]
    scenarios = {name.partition("/")[0] for name in passed}
    print(f"\n{revision}: {len(passed)} checks passed, in {', '.join(sorted(scenarios))}")
    assert [(name, c.get("errorMessage")) for name, c in ours if c["status"] == "FAILURE"] == []
    assert {"tools-list", "tools-call-simple-text", "tools-call-error"} <= scenarios
