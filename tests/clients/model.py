"""A scripted model on loopback, which keeps every request and what it charged for each."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import zstandard

from tests.clients.protocols import BY_PATH, Request, Step

_ASKS_FOR = {
    "title": r"(?i)title generator|generate a (concise|short|brief)[^.]{0,60}title|naming a coding",
    "summary": r"(?i)detailed summary of the conversation|CONTEXT CHECKPOINT COMPACTION",
}
_ANSWERS = {"title": "Kiln work", "summary": "<summary>It was about sumquokka.</summary>"}


@dataclass
class Served:
    """One response. No two have the same counts, so a sum shows one that is missed or doubled."""

    kind: str
    request: Request
    input: int
    output: int
    cache_read: int = 200
    reasoning: int = 3

    @property
    def prompt(self):
        return self.input + self.cache_read


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.served = []
        self._scripts = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, cue, *steps):
        """Answer with these steps in turn where a prompt has `cue`. Later scripts come first."""
        self._scripts.insert(0, (cue, list(steps)))

    def requests(self, cue):
        """The scripted requests in which a prompt has `cue`."""
        scripted = (each.request for each in self.served if each.kind == "scripted")
        return [each for each in scripted if any(cue in prompt for prompt in each.prompts)]

    def answer(self, request):
        with self._lock:
            kind, step = self._choose(request)
            number = len(self.served) + 1
            self.served.append(Served(kind, request, 1000 + number, 10 + number))
            return step, f"{number:024}", self.served[-1]

    def _choose(self, request):
        asked = ("" if request.offers_tools else request.system) + "".join(request.prompts[-1:])
        for kind, pattern in _ASKS_FOR.items():
            if re.search(pattern, asked):
                return kind, Step(_ANSWERS[kind])
        for cue, steps in self._scripts:
            if steps and request.offers_tools and any(cue in each for each in request.prompts):
                return "scripted", steps.pop(0)
        return "other", Step("Nothing more.")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        protocol = next((each for end, each in BY_PATH.items() if path.endswith(end)), None)
        if protocol is None:
            self.send_error(404)
            return
        if self.headers["Content-Encoding"] == "zstd":
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        body = json.loads(data)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in protocol(*self.server.answer(Request(body)), body.get("model")):
            name = f"event: {event['type']}\n" if "type" in event else ""
            text = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {text}\n\n".encode())

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass
