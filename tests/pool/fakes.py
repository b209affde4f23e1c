"""Workers in memory, for tests on a mock clock, and what the pool's tests share."""

import json
import math
from contextlib import asynccontextmanager

import attrs
import trio
from mcp.shared.message import SessionMessage
from mcp_types import ErrorData, JSONRPCError, JSONRPCResponse

from pondpool.pool import PoolError, WorkerSpec

TOOLS = [
    {"name": "read", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "put", "inputSchema": {"type": "object"}, "annotations": {"idempotentHint": True}},
    {"name": "append", "inputSchema": {"type": "object"}},
]


class Events(list):
    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]


@attrs.define
class Server:
    """One connection. A call's arguments say what to do: `sleep`, then `die` or `refuse`."""

    fleet: "Fleet"
    number: int
    replies: trio.MemorySendChannel
    started_at: float = attrs.field(factory=trio.current_time)
    closed: bool = False
    running: dict = attrs.field(factory=dict)

    def die(self):
        self.replies.close()

    async def serve(self, requests, nursery):
        async for item in requests:
            message = item.message
            if message.method == "notifications/cancelled":
                if name := self.running.pop(message.params["requestId"], None):
                    self.fleet.cancelled.append(name)
            elif hasattr(message, "id") and message.method not in self.fleet.ignored:
                nursery.start_soon(self.answer, message)

    async def answer(self, request):
        await trio.sleep(self.fleet.delays.get(request.method, 0))
        result = {}
        if request.method == "initialize":
            version = request.params["protocolVersion"]
            info = {"name": "fake", "version": "1"}
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
        elif request.method == "tools/list":
            first = "cursor" not in (request.params or {})
            result = {"tools": TOOLS[:1], "nextCursor": "2"} if first else {"tools": TOOLS[1:]}
        elif request.method == "tools/call":
            result = await self.call(request)
        if isinstance(result, ErrorData):
            self.send(JSONRPCError(jsonrpc="2.0", id=request.id, error=result))
        else:
            self.send(JSONRPCResponse(jsonrpc="2.0", id=request.id, result=result))

    async def call(self, request):
        arguments = request.params["arguments"]
        self.running[request.id] = name = arguments.get("name", "unnamed")
        self.fleet.calls.append((name, self.number, sorted(self.running.values())))
        await trio.sleep(arguments.get("sleep", 0))
        self.running.pop(request.id, None)
        if arguments.get("die"):
            self.die()
        if arguments.get("refuse"):
            return ErrorData(code=-32012, message="no such thing", data={"field": "id"})
        if arguments.get("babble"):
            return {"content": 7}
        answer = {"name": name, "server": self.number, "meta": request.params.get("_meta")}
        return {"content": [{"type": "text", "text": json.dumps(answer)}]}

    def send(self, message):
        try:
            self.replies.send_nowait(SessionMessage(message))
        except (trio.ClosedResourceError, trio.BrokenResourceError):
            self.closed = True


@attrs.define
class Fleet:
    """Makes servers, and records what they see."""

    ignored: set = attrs.field(factory=set)  # methods that get no answer
    delays: dict = attrs.field(factory=dict)  # seconds, by method
    broken: bool = False
    servers: list = attrs.field(factory=list)
    calls: list = attrs.field(factory=list)  # (name, server, names running there)
    cancelled: list = attrs.field(factory=list)

    def spec(self, role="w", **options):
        return WorkerSpec(role, connect=self.connect, **options)

    @property
    def starts(self):
        return [server.started_at for server in self.servers]

    @property
    def open(self):
        return [server for server in self.servers if not server.closed]

    @asynccontextmanager
    async def connect(self):
        to_server, requests = trio.open_memory_channel(math.inf)
        replies, from_server = trio.open_memory_channel(math.inf)
        server = Server(self, len(self.servers), replies)
        self.servers.append(server)
        try:
            if self.broken:
                raise OSError("out of order")
            async with trio.open_nursery() as nursery:
                nursery.start_soon(server.serve, requests, nursery)
                yield from_server, to_server
                nursery.cancel_scope.cancel()
        finally:
            server.closed = True


async def ask(pool, tool="read", *, role="w", caller="", timeout=60, **arguments):
    result = await pool.call(role, tool, arguments, caller=caller, timeout=timeout)
    return json.loads(result.content[0].text)


async def gather(*calls):
    """Start the calls in order. Give each one's answer, or its `PoolError`."""
    outcomes = [None] * len(calls)

    async def run(index, task_status):
        task_status.started()
        try:
            outcomes[index] = await calls[index]
        except PoolError as error:
            outcomes[index] = error

    async with trio.open_nursery() as nursery:
        for index in range(len(calls)):
            await nursery.start(run, index)
    return outcomes
