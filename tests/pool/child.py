"""An MCP server that misbehaves on request. Its arguments name its habits."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

HABITS = set(sys.argv[1:])
WRITING = threading.Lock()
BALLAST = []


def write(data):
    with WRITING:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def reply(request, result):
    write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode() + b"\n")


def call(request):
    arguments = request["params"]["arguments"]
    time.sleep(arguments.get("sleep", 0))
    if "exit" in arguments:
        print("going down", file=sys.stderr, flush=True)
        os._exit(arguments["exit"])
    if "killed" in arguments:
        os.kill(os.getpid(), signal.SIGKILL)
    if "spin" in arguments:
        until = time.monotonic() + arguments["spin"]
        while time.monotonic() < until:
            pass
    if "noise" in arguments:
        write(bytes.fromhex(arguments["noise"]))
    if "garble" in arguments:
        asked = json.dumps(request["id"]).encode()
        write(b'{"result":{"content":"\xff"},"jsonrpc":"2.0","id":%b}\n' % asked)
        return
    BALLAST.append(b"x" * arguments.get("grow", 0))
    answer = {"pid": os.getpid(), "pad": "x" * arguments.get("pad", 0), **arguments.get("echo", {})}
    if "describe" in arguments:
        answer |= {"env": dict(os.environ), "nice": os.nice(0), "habits": sorted(HABITS)}
    reply(request, {"content": [{"type": "text", "text": json.dumps(answer)}]})
    if "answer-once" in HABITS:
        os._exit(0)


def serve():
    for line in sys.stdin.buffer:
        request = json.loads(line)
        match request["method"]:
            case "initialize":
                version = request["params"]["protocolVersion"]
                info = {
                    "name": f"nice {os.nice(0)}" if "threads" in HABITS else "child",
                    "version": "1",
                }
                reply(
                    request,
                    {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info},
                )
            case "tools/list":
                tool = {"name": "read", "inputSchema": {"type": "object"}}
                reply(request, {"tools": [tool | {"annotations": {"readOnlyHint": True}}]})
            case "ping":
                reply(request, {})
            case "tools/call":
                threading.Thread(target=call, args=[request], daemon=True).start()


if "crash" in HABITS:
    sys.exit("cannot open the store")
if "banner" in HABITS:
    write(b"Welcome!\nloading...")
if "chatty" in HABITS:
    sys.stderr.write("a log line\n" * 20_000)
if "threads" in HABITS:
    for _ in range(3):
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
if "slow" in HABITS:
    time.sleep(0.3)
if "stubborn" in HABITS:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "parent" in HABITS:
    subprocess.Popen(["sleep", "600"])
serve()
if HABITS & {"stubborn", "lingering"}:
    time.sleep(600)
