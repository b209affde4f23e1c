"""Run one query in a child process, for commands that have no pool."""

import subprocess
import threading
import time

import msgspec

from pondpool.config import Config
from pondpool.config.handover import worker_environment
from pondpool.contract.errors import RecallError
from pondpool.contract.jobs import SQL_GRACE_SECONDS, WORKER_COMMAND, Ask
from pondpool.contract.requests import SqlRequest
from pondpool.contract.rows import Table
from pondpool.contract.scope import Scope


def sql_in_child(config: Config, request: SqlRequest, scope: Scope) -> Table:
    """SQLite cannot interrupt a long function call, so only a child can be held to a deadline."""
    job = Ask(request, scope)
    params = {"name": job.tool, "arguments": job.arguments()}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    started = time.monotonic()
    with subprocess.Popen(
        WORKER_COMMAND,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=worker_environment(config),
        start_new_session=True,  # Ctrl-C is ours to handle; the child ends when its stdin closes
    ) as child:
        assert child.stdin and child.stdout
        deadline = threading.Timer(request.timeout_seconds + SQL_GRACE_SECONDS, child.kill)
        deadline.start()
        try:
            child.stdin.write(msgspec.json.encode(call) + b"\n")
            child.stdin.flush()
            line = child.stdout.readline()
        finally:
            deadline.cancel()
            child.kill()
    if not line.endswith(b"\n"):
        if time.monotonic() - started >= request.timeout_seconds:
            raise request.timed_out()
        raise RecallError("unavailable", "the query's process died, perhaps for lack of memory")
    result = msgspec.json.decode(line)["result"]
    if result["isError"]:
        raise RecallError.parse(result["content"][0]["text"])
    return msgspec.json.decode(result["content"][0]["text"], type=Table)
