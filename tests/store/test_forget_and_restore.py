"""What `restore` writes after `forget`: the lines that stay, whole, under their header."""

import json
import random
from datetime import timedelta
from pathlib import Path

import pytest

from pondpool.engine.archive import appender
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.forget import ForgetRequest, carry_out, plan
from pondpool.engine.upkeep.restore import restore
from tests.sources.samples import envelope, meta, says
from tests.store.histories import append, line, transcript, uid
from tests.support.history import START, user

FOLDERS = {
    "claude-code": ".claude/projects/-work",
    "codex": ".codex/sessions",
    "openclaw": ".openclaw/agents/main/sessions",
    "pi": ".pi/agent/sessions/work",
}


def at(second):
    return {"timestamp": (START + timedelta(seconds=second)).isoformat()}


def header(harness):
    """It holds only what a husk keeps, so it is the same whether or not it was forgotten."""
    if harness == "codex":
        return [envelope("session_meta", id="s", cwd="/work")]
    pis = {"type": "session", "version": 3, "id": "s", **at(0), "cwd": "/work"}
    return [] if harness == "claude-code" else [pis]


def message(harness, second, text):
    if harness == "codex":
        return says("user", text) | at(second)
    if harness == "claude-code":
        return json.loads(line(second, text, second=second))
    return {"type": "message", "id": f"m{second}", **at(second), "message": user(text)}


def encode(entry):
    return json.dumps(entry, separators=(",", ":")).encode()


def forget(config, **wish):
    sync(config)
    assert carry_out(config, plan(config, ForgetRequest(**wish))) == []


def restored(config, folder):
    [file] = restore(config, "s", folder, all_generations=False).files
    return Path(file).read_bytes()


@pytest.mark.parametrize("seed", range(32))
def test_forget_before_then_restore_gives_exactly_the_later_lines(config, home, tmp_path, seed):
    dice = random.Random(seed)
    harness = list(FOLDERS)[seed % len(FOLDERS)]
    end = dice.choice([b"\n", b"\r\n"])
    texts = [f"{uid(n)} " + "reed " * dice.choice([1, 4000]) for n in range(dice.randint(2, 6))]
    top = [encode(entry) + end for entry in header(harness)]
    lines = [encode(message(harness, n, text)) + end for n, text in enumerate(texts)]
    written = dice.randint(1, len(lines) - 1)
    gone = dice.randint(1, written)

    path = home / FOLDERS[harness] / "s.jsonl"
    path.parent.mkdir(parents=True)
    for number, data in enumerate(top + lines, 1 - len(top)):
        # A sync may come in mid-line, or between a record and its line end.
        cut = dice.choice([len(data), len(data) - 1, len(data) - len(end), 20])
        append(path, data[:cut])
        sync(config)
        if number == written:
            append(path, data[cut : -len(end)])
            cut = max(cut, len(data) - len(end))
            forget(config, before=int(START.timestamp() + gone) * 1000)
        append(path, data[cut:])
    sync(config)
    assert restored(config, tmp_path / "out") == b"".join(top + lines[gone:])


def test_a_header_that_held_the_text_comes_back_without_it(config, home, tmp_path):
    folder = home / FOLDERS["codex"]
    folder.mkdir(parents=True)
    said = encode(says("user", "hello")) + b"\n"
    append(folder / "s.jsonl", encode(meta("s", instructions="quokkazork")), b"\n", said)
    forget(config, matching="quokkazork")
    bare = envelope("session_meta", id="s", cwd="/srv/kiln")
    assert restored(config, tmp_path / "out") == encode(bare) + b"\n" + said


@pytest.mark.parametrize("place", [0, 1_500_000, 2_500_000])
def test_a_line_too_long_to_parse_never_runs_into_the_next(
    config, home, tmp_path, monkeypatch, place
):
    monkeypatch.setattr(appender, "LINE_LIMIT", 100_000)
    long = line(1, "a " * (place // 2) + "quokkazork " + "a " * ((2_600_000 - place) // 2))
    append(transcript(home, "s"), line(0, "first"), long, line(2, "last"))
    forget(config, matching="quokkazork")
    first, *rest, last = restored(config, tmp_path / "out").splitlines(keepends=True)
    assert (first, last) == (line(0, "first"), line(2, "last"))
    assert b"quokkazork" not in b"".join(rest)
