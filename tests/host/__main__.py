"""Run the tests against the real OpenClaw: `python -m tests.host [--short] [pytest's options]`.

The hosts and a fresh wheel are installed into $HOST_TEST_CACHE (.cache/hosts). Where the
system allows it, the tests then run in a network namespace that has only loopback.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.host.lab import INSTALL_IRC, RELEASES
from tests.support.outside import ROOT, loopback_only, run, with_node


def install_hosts(cache, releases):
    environment = with_node()
    for release in releases:
        folder = cache / release
        if not (folder / "package-lock.json").exists():  # npm writes it last
            folder.mkdir(exist_ok=True)
            (folder / "package.json").write_text('{"private": true}')
            npm = ["npm", "install", "--no-audit", "--no-fund", "--loglevel=error"]
            run(*npm, f"openclaw@{release}", cwd=folder, env=environment)
        if release != RELEASES[0] and not (cache / "npm" / "registry").exists():
            fetch_irc(cache, folder / "node_modules" / ".bin" / "openclaw", environment)


def fetch_irc(cache, openclaw, environment):
    """Newer hosts take a channel only from npm, so fill a cache for a test to install from."""
    with tempfile.TemporaryDirectory() as state:
        places = {"OPENCLAW_STATE_DIR": state, "npm_config_cache": str(cache / "npm")}
        run(openclaw, *INSTALL_IRC, env=environment | places | {"DO_NOT_TRACK": "1"})
    with (cache / "npm" / "registry").open("w") as file:  # the cache is keyed by its address
        run("npm", "config", "get", "registry", env=environment, stdout=file)


def install_wheel(cache):
    venv = cache / "venv"
    with tempfile.TemporaryDirectory() as dist:
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", dist, cwd=ROOT)
        [wheel] = Path(dist).iterdir()
        uv = [sys.executable, "-m", "uv", "--quiet"]
        run(*uv, "venv", "--allow-existing", "--python", sys.executable, venv)
        install = ["pip", "install", "--compile-bytecode", "--reinstall-package", "pondpool"]
        run(*uv, *install, "--python", venv, wheel)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--release", action="append", choices=RELEASES)
    parser.add_argument("--short", action="store_true", help="the newest host, the main scenarios")
    options, for_pytest = parser.parse_known_args()
    releases = options.release or (RELEASES[-1:] if options.short else RELEASES)
    cache = Path(os.environ.get("HOST_TEST_CACHE", ROOT / ".cache" / "hosts")).absolute()
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as threads:
        wheel = threads.submit(install_wheel, cache)
        install_hosts(cache, releases)
        wheel.result()

    if not any(argument.startswith("tests/") for argument in for_pytest):
        for_pytest.append("tests/host/test_recall.py" if options.short else "tests/host")
    pytest = [sys.executable, "-m", "pytest", "-m", "host", "--timeout=900", *for_pytest]
    variables = {"HOST_TEST_CACHE": str(cache), "HOST_TEST_RELEASES": " ".join(releases)}
    isolated = loopback_only() or []
    if not isolated:
        print("No network namespace here: only the host's own settings keep it offline.")
    return subprocess.run([*isolated, *pytest], cwd=ROOT, env=os.environ | variables).returncode


if __name__ == "__main__":
    sys.exit(main())
