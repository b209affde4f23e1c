"""Token counts of the public sessions, made without any of pondpool's code."""

import json
from contextlib import closing

import apsw
import zstandard

ROOTS = {
    "claude-code": "claude-code/.claude",
    "codex": "codex/.codex",
    "pi": "pi/.pi",
    "opencode": "opencode/.local/share/opencode",
    "openclaw": "openclaw/.openclaw",
}


def files(folder):
    for path in sorted(folder.rglob("*.jsonl*")):
        with (zstandard.open if path.suffix == ".zst" else open)(path, "rb") as file:
            yield [json.loads(line) for line in file.read().split(b"\n") if line.strip()]


def count_claude_code(folder):
    messages = [
        line["message"] for file in files(folder) for line in file if line["type"] == "assistant"
    ]
    last = {message["id"]: message["usage"] for message in messages}
    keys = (
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    )
    return [[usage.get(key, 0) for key in keys] for usage in last.values()]


def count_codex(folder):
    """Each file's final total, less the total that a fork took over from its parent."""
    finals, parents = {}, {}
    for file in files(folder):
        header = file[0].get("payload", file[0])
        infos = [line["payload"]["info"] for line in file if line.get("payload", {}).get("info")]
        if infos:
            total = infos[-1]["total_token_usage"]
            cached = total["cached_input_tokens"]
            finals[header["id"]] = [
                total["input_tokens"] - cached,
                total["output_tokens"],
                cached,
                0,
            ]
            parents[header["id"]] = header.get("forked_from_id")
    inherited = [[-count for count in finals[parent]] for parent in parents.values() if parent]
    return [*finals.values(), *inherited]


def pi_usage(folder):
    holders = [line.get("message", line) for file in files(folder) for line in file]
    return [holder["usage"] for holder in holders if "usage" in holder]


def count_pi(folder):
    keys = ("input", "output", "cacheRead", "cacheWrite")
    return [[usage[key] for key in keys] for usage in pi_usage(folder)]


def count_opencode(folder):
    messages = {p.stem: json.loads(p.read_bytes()) for p in folder.glob("storage/message/*/*.json")}
    for path in folder.glob("*.db"):
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        with closing(apsw.Connection(f"{path.as_uri()}?immutable=1", flags=flags)) as connection:
            messages |= {
                key: json.loads(data)
                for key, data in connection.execute("SELECT id, data FROM message")
            }
    spent = [message["tokens"] for message in messages.values() if message.get("tokens")]
    return [
        [t.get("input", 0), t["output"] + t["reasoning"], t["cache"]["read"], t["cache"]["write"]]
        for t in spent
    ]


COUNTS = {
    "claude-code": count_claude_code,
    "codex": count_codex,
    "pi": count_pi,
    "opencode": count_opencode,
    "openclaw": count_pi,
}


def plain_totals(public, harness):
    return [sum(column) for column in zip(*COUNTS[harness](public / ROOTS[harness]), strict=True)]
