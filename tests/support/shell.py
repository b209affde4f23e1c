"""Run the real command, as a user would."""

import json
import subprocess
import sys

PONDPOOL = [sys.executable, "-m", "pondpool"]


def pondpool(*arguments, expect=0, **options):
    done = subprocess.run(
        [*PONDPOOL, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def pondpool_json(*arguments, **options):
    return json.loads(pondpool(*arguments, "--json", **options).stdout)
