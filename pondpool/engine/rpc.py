"""The few MCP methods that a built-in worker speaks.

The SDK would cost each worker 1.2 s and 50 MiB, and a worker has to be back within 250 ms.
"""

import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import msgspec

from pondpool import __version__

RequestId = int | str

_METHOD_NOT_FOUND = -32601
_CANCELLED = -32800


class _Message(msgspec.Struct):
    """A JSON-RPC request or notification."""

    method: str = ""
    id: RequestId | None = None
    params: dict[str, Any] = msgspec.field(default_factory=dict)


class Server:
    """Runs one call at a time. A second thread listens, so that pings and cancels get through."""

    def __init__(self, tools: Iterable[str]) -> None:
        self._tools = [
            {
                "name": name,
                "inputSchema": {"type": "object"},
                "annotations": {"idempotentHint": True},
            }
            for name in tools
        ]
        self._calls: queue.SimpleQueue[_Message] = queue.SimpleQueue()
        self._wanted: set[RequestId | None] = set()
        self._running: RequestId | None = None
        self._writing = threading.Lock()
        # The protocol gets its own descriptor, so that a library's stray print cannot corrupt it.
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def is_cancelled(self) -> bool:
        return self._running not in self._wanted

    def serve(self, run: Callable[[str, dict[str, Any]], dict[str, object]]) -> NoReturn:
        """Answer calls until stdin closes. `run` gives a result's `structuredContent`."""
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            call = self._calls.get()
            self._running = call.id
            if self.is_cancelled():
                self._fail(call.id, _CANCELLED, "cancelled")
                continue
            content = run(call.params.get("name", ""), call.params.get("arguments", {}))
            self._wanted.discard(call.id)
            result = {"content": [], "structuredContent": content, "isError": "error" in content}
            self._send(call.id, result=result)

    def _listen(self) -> None:
        decode = msgspec.json.Decoder(_Message).decode
        try:
            for line in sys.stdin.buffer:
                self._receive(decode(line))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            print(f"not a JSON-RPC request: {error}", file=sys.stderr, flush=True)
        finally:
            # Nobody is left to answer. Stopping in mid-call is safe, as every write is atomic.
            os._exit(0)

    def _receive(self, message: _Message) -> None:
        match message.method:
            case "tools/call":
                self._wanted.add(message.id)
                self._calls.put(message)
            case "notifications/cancelled":
                self._wanted.discard(message.params.get("requestId"))
            case "ping":
                self._send(message.id, result={})
            case "tools/list":
                self._send(message.id, result={"tools": self._tools})
            case "initialize":
                greeting: dict[str, object] = {
                    "protocolVersion": message.params.get("protocolVersion"),
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "pondpool-worker", "version": __version__},
                }
                self._send(message.id, result=greeting)
            case method if message.id is not None:
                self._fail(message.id, _METHOD_NOT_FOUND, f"no method {method!r}")

    def _fail(self, request_id: RequestId | None, code: int, message: str) -> None:
        self._send(request_id, error={"code": code, "message": message})

    def _send(self, request_id: RequestId | None, **body: object) -> None:
        line = msgspec.json.encode({"jsonrpc": "2.0", "id": request_id, **body}) + b"\n"
        with self._writing:
            try:
                self._output.write(line)
                self._output.flush()
            except BrokenPipeError:
                os._exit(0)
