"""status, top, doctor and demo, as a user sees them."""

import os
import pty
import re
import select
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from pondpool.health.figures import quantile, sparkline
from pondpool.health.trends import Trends
from pondpool.service.status import Running
from tests.service.fronts import PATIENCE, Mcp, Process, configure
from tests.support.shell import PONDPOOL, pondpool, pondpool_json


def test_status_shows_every_running_pondpool_and_forgets_a_killed_one(history, config):
    with Mcp("--gateway") as gateway, Mcp() as plain:
        plain.call("pond_search", {"query": "kiln"})
        report = pondpool_json("status")
        assert report["backend"] == {"mode": "builtin", "reason": "pond.mode says so"}
        seen = {each["pid"]: (each["kind"], each["outcomes"]["ok"]) for each in report["running"]}
        assert seen == {gateway.process.pid: ("gateway", 0), plain.process.pid: ("mcp", 1)}
        gateway.process.kill()
        gateway.process.wait()
        text = pondpool("status").stdout
    assert "gateway" not in text
    assert re.search(r"reader 0 +ready +\d+ +\d+ MiB", text)
    assert "2 sessions, 4 messages" in text
    assert all(len(line) <= 80 for line in text.splitlines() if "/" not in line)
    assert len(list((config.places.state / "run").iterdir())) == 1


def test_top_draws_in_a_terminal_until_q(served):
    ours, theirs = pty.openpty()
    env = served.env | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "PYTHONUTF8": "1"}
    command = [*PONDPOOL, "top", "--interval", "0.1"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=env) as top:
        try:
            screen = b""
            while not re.search("memory +\\d+ MiB  [▁-█]{2}", screen.decode(errors="ignore")):
                assert select.select([ours], [], [], PATIENCE)[0], screen
                screen += os.read(ours, 65536)
            os.write(ours, b"q")
            while top.poll() is None:
                if select.select([ours], [], [], 0.05)[0]:
                    os.read(ours, 65536)
        finally:
            top.kill()
            os.close(ours), os.close(theirs)
    assert top.returncode == 0
    assert f"serve (pid {served.process.pid})" in pondpool("top", env=served.env).stdout


def test_trends_are_of_the_latest_interval_alone():
    def reading(uptime, fast, slow):
        durations = {"0.01": fast, "1.0": fast + slow, "+Inf": fast + slow}
        outcomes = {"ok": fast, "timeout": slow}
        return Running("serve", 1, uptime_seconds=uptime, outcomes=outcomes, durations=durations)

    trends = Trends(reading(0, 0, 0))
    trends.add(reading(2, 0, 50))
    trends.add(reading(4, 100, 50))
    calls, failed, p99, *_ = (line.split() for line in trends.lines(80, "0123"))
    assert (calls, failed) == (["calls", "50.0/s", "23"], ["failed", "0.0/s", "30"])
    assert p99 == ["p99", "9.9", "ms", "31"]
    assert quantile(0.5, {"1.0": 0, "+Inf": 4}) == 1
    assert sparkline([0, 0]) == "▁▁"


def findings(level, expect):
    report = pondpool_json("doctor", expect=expect)
    return {each["check"]: each for each in report["findings"] if each["level"] == level}


def test_doctor_says_where_it_looked_for_history(home):
    assert str(home / ".openclaw") in findings("warning", 0)["sources"]["message"]


def test_doctors_fixes_work(history, config):
    pondpool("sync")
    shutil.rmtree(config.places.index)
    config.places.data.chmod(0o755)
    faults = findings("fault", 1)
    assert faults.keys() == {"index", "permissions"}
    for fault in faults.values():
        fix = re.sub(r"^pondpool", " ".join(PONDPOOL), fault["fix"])
        subprocess.run(fix, shell=True, capture_output=True)
    assert "0 faults" in pondpool("doctor").stdout


@pytest.mark.parametrize(
    ("settings", "check", "advice"),
    [
        ("[serve]\nprot = 1", "config", "serve.port"),
        ("[archive]\nmin_free_mib = 999999999", "disk", "min_free_mib"),
        ('[archive.extra_roots]\npi = ["absent"]', "sources", "extra_roots"),
        ("[vector]\nenabled = true", "model", "pondpool"),
        ('[pond]\nbinary_path = "absent"', "pond", "install"),
    ],
)
def test_doctor_finds_the_fault(settings, check, advice, monkeypatch):
    if check == "pond":
        monkeypatch.delenv("PONDPOOL_POND_MODE")
    configure(settings)
    assert advice in str(findings("fault", 1)[check])


def test_the_shell_completes_commands_and_flags():
    def complete(words):
        env = {"_PONDPOOL_COMPLETE": "bash_complete", "COMP_WORDS": f"pondpool {words}"}
        return pondpool(env={**os.environ, **env, "COMP_CWORD": str(len(words.split()))}).stdout

    assert complete("sta") == "plain,status\n"
    assert complete("mcp --ga") == "plain,--gateway\n"


def run_demo(stop, **env):
    with Process("demo", stdout=subprocess.PIPE, text=True, env=env) as demo:
        text = ""
        while "Ctrl-C" not in text:
            line = demo.process.stdout.readline()
            assert line, demo.log
            text += line
        port = int(re.search(r":(\d+)/metrics", text)[1])
        socket.create_connection(("127.0.0.1", port)).close()
        demo.process.send_signal(stop)
        assert demo.process.wait(PATIENCE) == 0
    return text


def test_the_demo_uses_a_sample_and_leaves_nothing_even_if_its_port_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        text = run_demo(signal.SIGINT, PONDPOOL_SERVE_PORT=str(taken.getsockname()[1]))
    assert all(words in text for words in ("sample", "is taken", "No space left", "/enter?code="))
    assert not Path(re.search(r"PONDPOOL_HOME=(\S+)", text)[1]).exists()
    assert not Path(os.environ["PONDPOOL_HOME"]).exists()


def test_the_demo_searches_real_history_and_ends_with_its_terminal(history):
    text = run_demo(signal.SIGHUP, PONDPOOL_SERVE_PORT="0")
    assert "kiln" in text
    assert "sample" not in text
