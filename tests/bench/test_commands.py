"""Each benchmark at a tiny size, against the real product. Answers count here, and times do not."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.corpus import Corpus
from tests.support.shell import PONDPOOL, pondpool

pytestmark = pytest.mark.bench

ROOT = Path(__file__).parents[2]
BRIEFLY = ("--rate", 20, "--seconds", 0.5)


@pytest.fixture
def bench(tmp_path):
    """Runs a command, with no peer on PATH unless given one, and returns what it wrote."""

    def run(name, *arguments, expect=0, peers=()):
        programs = tmp_path / "bin"
        programs.mkdir(exist_ok=True)
        for program in ("sh", "nice", *peers):
            if not (programs / program).exists():
                (programs / program).symlink_to(shutil.which(program))
        done = subprocess.run(
            [sys.executable, "-m", "bench", name, "--out", tmp_path, *map(str, arguments)],
            cwd=ROOT,
            env={**os.environ, "PATH": str(programs)},
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == expect, done.stdout + done.stderr
        written = tmp_path / f"{name}.json"
        return json.loads(written.read_text()) if written.exists() else done.stderr

    return run


def cells(result, measure):
    rows = [row for table in result["tables"] for row in table["rows"]]
    return next(row["cells"] for row in rows if row["measure"].startswith(measure))


def test_proof(bench, tmp_path):
    result = bench("proof", "--calls", 20, "--kills", 1, "--idle-seconds", 0.1)
    assert cells(result, "Orphans") == ["0", "absent", "absent"]
    assert cells(result, "pondpool: Calls") == ["42", "42"]
    assert "pond is absent: pond is not on PATH" in result["notes"]
    for plot in ("latency", "memory"):
        assert (tmp_path / f"proof-{plot}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.pond
@pytest.mark.skipif(not shutil.which("pond"), reason="needs the real pond on PATH")
def test_proof_beside_pond(bench):
    result = bench("proof", "--calls", 20, "--kills", 1, "--idle-seconds", 0.1, peers=["pond"])
    assert cells(result, "Orphans") == ["0", "0", "0"]


def test_scale(bench):
    result = bench("scale", 400, "--calls", 4, "--seconds", 0.1, "--idle-seconds", 0.1)
    figures = result["figures"]["400"]["pondpool"]
    assert all(tally["right"] for tally in figures["tallies"].values())
    assert figures["shell"]["count"] == 10
    assert cells(result, "First import")[1:] == ["absent", "absent"]


def test_kills(bench):
    figures = bench("kills", "--messages", 400, "--kills", 3, "--rate", 10)["figures"]
    assert (len(figures["kills"]), figures["orphans"]) == (3, 0)
    assert figures["tally"]["right"]


def test_overload(bench):
    figures = bench("overload", "--messages", 400, "--seconds", 0.25)["figures"]
    assert figures["during"]["right"] and figures["after"]["right"]


def test_soak(bench):
    quickly = ("--minutes", 0.06, "--append-every", 0.2, "--fault-every", 0.5, "--rate", 5)
    figures = bench("soak", "--messages", 400, *quickly)["figures"]
    assert figures["appended"] and figures["faults"] and not figures["lost"]


def test_load_with_no_server_named(bench):
    [step] = bench("load", "--messages", 400, "--mix", "rare=2,sql", *BRIEFLY)["figures"]
    assert step["tally"]["right"] == 10
    assert {call["kind"] for call in step["calls"]} == {"rare", "sql"}


def test_load_over_http(bench, home, monkeypatch):
    Corpus.of(400).write(home)
    pondpool("sync")
    monkeypatch.setenv("PONDPOOL_TOKEN", token := "t" * 32)
    command = [*PONDPOOL, "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(m[0] for line in server.stderr if (m := re.search(r"http://\S+/mcp", line)))
            target = ("--url", url, "--corpus", home, *BRIEFLY)
            assert "HTTP 401" in bench("load", *target, expect=1)
            result = bench("load", *target, "--header", f"Authorization: Bearer {token}")
        finally:
            server.terminate()
    assert result["figures"][0]["tally"]["right"] == 10


def test_load_tells_wrong_answers_from_failed_calls(bench, tmp_path):
    calls = [
        {"tool": "pond_sql", "arguments": {"query": "SELECT 6 * 7"}, "expect": "42"},
        {"tool": "pond_sql", "arguments": {"query": "SELECT 6 * 7"}, "expect": "forty-two"},
        {"tool": "no_such_tool"},
    ]
    (file := tmp_path / "calls.jsonl").write_text("\n".join(map(json.dumps, calls)))
    result = bench("load", "--calls", file, *BRIEFLY, "--", *PONDPOOL, "mcp", expect=1)
    tally = result["figures"][0]["tally"]
    assert (tally["right"], tally["wrong"], tally["failed"]) == (4, 3, 3)


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["--", "no-such-server"], 1, "cannot start no-such-server"),
        (["--", "sh", "-c", "echo out of order >&2"], 1, "out of order"),
        (["--url", "nowhere"], 1, "is no address"),
        (["--url", "nowhere", "--fault", "kill"], 2, "faults go only to"),
        (["--mix", "rare=0"], 2, "is not KIND=WEIGHT"),
        (["--messages", "lots"], 2, "is not a count"),
    ],
)
def test_load_explains_what_is_wrong(bench, tmp_path, arguments, status, complaint):
    (file := tmp_path / "calls.jsonl").write_text('{"tool": "echo"}')
    assert complaint in bench("load", "--calls", file, *arguments, expect=status)
