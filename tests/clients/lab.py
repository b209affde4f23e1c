"""A home folder with a project in it, in which any of the real clients and pondpool can run."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.clients.model import Model
from tests.support.outside import ROOT

CACHE = Path(os.environ.get("CLIENT_TEST_CACHE", ROOT / ".cache" / "clients")).absolute()
PONDPOOL = Path(sys.executable).with_name("pondpool")


class Lab:
    """Clients share its home, its model and its archive, so one can carry on another's session."""

    def __init__(self, home):
        self.home, self.project, self.model = home, home / "shop", Model()
        self.environment = {  # nothing of the user's own, and so no credential
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": f"{CACHE / 'bin'}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "NO_COLOR": "1",
            "DO_NOT_TRACK": "1",
            "npm_config_offline": "true",
        }
        for folder in (self.project, home / "tmp"):
            folder.mkdir()
        self.run("git", "init", "-q", "-b", "glazes")

    def close(self):
        self.model.shutdown()
        self.model.server_close()

    def write(self, path, content):
        """Write text, or JSON, at a path below the home."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, *arguments):
        """Run a program in the project, and give what it printed."""
        # Files, since a client may leave a child that holds a pipe open.
        out, err = self.home / "tmp" / "stdout", self.home / "tmp" / "stderr"
        with out.open("wb") as stdout, err.open("wb") as stderr:
            code = subprocess.run(
                list(map(str, arguments)),
                cwd=self.project,
                env=self.environment | {"PWD": str(self.project)},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                timeout=300,
            ).returncode
        assert code == 0, f"{arguments}\n{out.read_text()[-2000:]}\n{err.read_text()[-2000:]}"
        return out.read_text()

    def pondpool(self, *arguments):
        return self.run(PONDPOOL, *arguments)

    def json(self, *arguments):
        return json.loads(self.pondpool(*arguments, "--json"))
