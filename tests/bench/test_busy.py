"""A whole busy run would slow every other test, so this checks only its loops."""

import subprocess

from bench import busy
from bench.subjects import Builtin
from tests.support.waiting import eventually


def test_the_loops_run_in_the_services_session_and_end_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(Builtin, "serve_command", lambda *_: ["cat"])
    command = busy.Crowded(tmp_path).serve_command(0)
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as service:
        eventually(lambda: len(busy.cpu_of_loops(service.pid)) == busy.LOOPS)
    eventually(lambda: not busy.cpu_of_loops(service.pid))
