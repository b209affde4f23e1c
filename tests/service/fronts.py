"""Real pondpool processes, and plain clients for them."""

import http.client
import json
import os
import queue
import re
import subprocess
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.shell import PONDPOOL
from tests.support.waiting import eventually

PATIENCE = 90
TOKEN = "the-main-token"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
INITIALIZE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


def configure(text):
    file = Path(os.environ["PONDPOOL_HOME"]) / "config.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def call_message(request_id, tool, arguments, caller=None):
    params = {"name": tool, "arguments": arguments}
    if caller is not None:
        params["_meta"] = {"pondpool/caller": caller}
    return {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}


def text_of(answer):
    return answer["result"]["content"][0]["text"]


class Process:
    def __init__(self, *arguments, env=None, program=PONDPOOL, **options):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.env = {**os.environ, "PONDPOOL_TOKEN": TOKEN, **(env or {})}
        self.process = subprocess.Popen(
            [*program, *map(str, arguments)], stderr=self._log, env=self.env, **options
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()
        log = self.log
        self._log.close()
        assert "Traceback" not in log, log

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def port(self):
        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"http://[\d.]+:(\d+)", self.log)

        return int(eventually(announced)[1])

    def tree(self):
        top = psutil.Process(self.process.pid)
        return [top, *top.children(recursive=True)]

    def http(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http("GET", "/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def worker(self, role):
        """The pid of a ready worker, as `status` would show it."""
        from pondpool.config import load_config
        from pondpool.service.status import all_running

        def find():
            running = all_running(load_config(environ=self.env))
            workers = (w for each in running if each.pid == self.process.pid for w in each.workers)
            return next((w.pid for w in workers if (w.role, w.state) == (role, "ready")), None)

        return eventually(find)


class Serve(Process):
    def __init__(self, *arguments, **options):
        super().__init__("serve", "--port", 0, *arguments, **options)

    def post(self, message, token=TOKEN, **headers):
        return self.http(
            "POST",
            "/mcp",
            json.dumps(message) if isinstance(message, dict) else message,
            authorization=token and f"Bearer {token}",
            accept="application/json, text/event-stream",
            content_type="application/json",
            **headers,
        )

    def call(self, tool, arguments, caller=None, token=TOKEN):
        status, body = self.post(call_message(1, tool, arguments, caller), token)
        assert status == 200, body
        return text_of(json.loads(body))


class Mcp(Process):
    def __init__(self, *arguments, **options):
        super().__init__(
            "mcp", *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
        )
        self._answers = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        self.send({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": INITIALIZE})
        assert self.receive()["result"]["serverInfo"]["name"] == "pondpool"
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _read(self):
        with suppress(ValueError):  # closed under us
            for line in self.process.stdout:
                self._answers.put(line)
        self._answers.put(None)

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self._answers.get(timeout=PATIENCE)
        assert line is not None, self.log
        return json.loads(line)

    def call(self, tool, arguments, caller=None):
        self.send(call_message("call", tool, arguments, caller))
        answer = self.receive()
        assert answer["id"] == "call"
        return text_of(answer)

    @property
    def is_bridge(self):
        return len(self.tree()) == 1


class Load:
    """Callers that search without a break, and keep every answer."""

    def __init__(self, serve, callers=3):
        self.answers = []
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=[serve]) for _ in range(callers)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.go_on()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()

    def go_on(self, calls=20):
        wanted = len(self.answers) + calls
        eventually(lambda: len(self.answers) >= wanted)

    @property
    def failures(self):
        return [answer for answer in self.answers if "cone six" not in answer]

    def _run(self, serve):
        while not self._done.wait(0.002):
            try:
                self.answers.append(serve.call("pond_search", {"query": "kiln"}))
            except Exception as error:
                self.answers.append(repr(error))
