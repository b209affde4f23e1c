"""Install other makers' programs, and run them where they can reach nothing but loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
NODE = Path(os.environ.get("TEST_NODE", ROOT / ".cache" / "node26")).absolute()

_LOOPBACK_UP = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run(*arguments, **options):
    subprocess.run(list(map(str, arguments)), check=True, **options)


def with_node():
    """Install Node 26 if need be, and give an environment that has it first on PATH."""
    if not (NODE / "bin" / "npm").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"Install micromamba, or put Node 26 in {NODE}.")
        run("micromamba", "create", "-qy", "-p", NODE, "-c", "conda-forge", "nodejs=26")
    return os.environ | {"PATH": f"{NODE / 'bin'}:{os.environ['PATH']}"}


def loopback_only(*flags):
    """The words that put a command in a network namespace, or None if the system has none."""
    words = ["unshare", "--net", *flags, *_LOOPBACK_UP]
    if not shutil.which("unshare"):
        return None
    return None if subprocess.run([*words, "true"], capture_output=True).returncode else words
