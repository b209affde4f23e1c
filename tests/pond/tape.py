"""Stands in for pond. `tape.py FILE REAL_POND` records its answers; `tape.py FILE -` plays them.

To record afresh, with pond on PATH: RECORD_POND=1 pytest tests/conformance -k recorded
"""

import json
import lzma
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

tape, real, *arguments = sys.argv[1:]
HOME = os.environ.get("HOME", "/nowhere")


def key_of(request):
    params = {k: v for k, v in request.get("params", {}).items() if k != "_meta"}
    return json.dumps([request["method"], {} if "clientInfo" in params else params], sort_keys=True)


def serve(answer, notify=lambda line: None):
    state = Path(HOME, ".local", "state", "pond")
    state.mkdir(parents=True, exist_ok=True)
    record = {"finished_at": datetime.now(UTC).isoformat(), "outcome": "ok"}
    (state / "last-sync-tape.json").write_text(json.dumps(record))
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            notify(line)
            continue
        reply = {"result": {}} if request["method"] == "ping" else answer(request)
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


def play():
    recorded = json.loads(lzma.decompress(Path(tape).read_bytes()))
    missing = {"error": {"code": -32016, "message": "not on the tape; tests/pond/tape.py says how"}}
    serve(lambda request: recorded.get(key_of(request), missing))


def record():
    recorded = {}
    pond = subprocess.Popen([real, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def send(line):
        print(line.strip(), file=pond.stdin, flush=True)

    def ask(request):
        send(json.dumps(request))
        reply = json.loads(pond.stdout.readline().replace(HOME, "/home/user"))
        recorded[key_of(request)] = {k: v for k, v in reply.items() if k in ("result", "error")}
        return recorded[key_of(request)]

    serve(ask, send)
    text = json.dumps(recorded, sort_keys=True, indent=0)
    Path(tape).write_bytes(lzma.compress(text.encode(), preset=3))


if arguments == ["--version"]:
    print("pond 0.20.2")
elif "--help" in arguments:
    print("--with-sync")
else:
    play() if real == "-" else record()
