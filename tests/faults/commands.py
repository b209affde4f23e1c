"""Run shell commands as real processes, forked from one that has done the slow imports."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from tests.faults.model import Answer

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [f"pondpool.cli.{name}" for name in ("main", "search", "session", "forget", "verify", "sync")]
    + ["pondpool.engine.sync", "pondpool.engine.engine", "pondpool.recall", __name__]
)


def _run(arguments, environment, output):
    from pondpool.cli.main import cli

    os.environ.clear()
    os.environ.update(environment)
    for number, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{output}/{name}", os.O_WRONLY | os.O_CREAT), number)
    sys.argv = ["pondpool", *arguments]
    cli(arguments)


class Command:
    def __init__(self, *arguments):
        self._output = tempfile.TemporaryDirectory()
        self.process = _FORKS.Process(
            target=_run, args=(list(arguments), dict(os.environ), self._output.name)
        )
        self.process.start()

    def finish(self):
        self.process.join(120)
        has_hung = self.process.is_alive()
        self.process.kill()
        with self._output as folder:
            out, err = (Path(folder, name) for name in ("out", "err"))
            out, err = (path.read_text() if path.exists() else "" for path in (out, err))
        assert not has_hung, f"it hung: {err}"
        assert "Traceback" not in err, err
        return Answer(out + err, is_error=True) if self.process.exitcode else Answer(out)


def run(*arguments):
    return Command(*arguments).finish()
