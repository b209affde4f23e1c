"""Run the tests against the real coding agents: `python -m tests.clients [pytest's options]`.

They are installed into $CLIENT_TEST_CACHE (.cache/clients), and run only where loopback is all
that they can reach. Whatever they leave running ends with the tests.
"""

import json
import os
import platform
import subprocess
import sys

from tests.clients.lab import CACHE
from tests.support.outside import NODE, ROOT, loopback_only, run, with_node

CPU = {"aarch64": "arm64"}.get(platform.machine(), "x64")

# Each maker's build for this system alone, which spares their launchers and install scripts.
PACKAGES = {
    f"@anthropic-ai/claude-code-linux-{CPU}": "2.1.358",
    "@openai/codex": f"0.177.3-linux-{CPU}",
    f"opencode-linux-{CPU}": "1.19.5",
    "@mariozechner/pi-coding-agent": "0.73.1",
    "@google/gemini-cli": "0.72.0",
    "@qwen-code/qwen-code": "0.24.4",
    f"@github/copilot-linux-{CPU}": "1.0.102",
}
PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": "@openai/codex/vendor/*/bin/codex",
    "rg": "@openai/codex/vendor/*/codex-path/rg",  # which some others would download
    "opencode": "opencode-linux-*/bin/opencode",
    "pi": ".bin/pi",
    "gemini": ".bin/gemini",
    "qwen": ".bin/qwen",
    "copilot": "@github/copilot-linux-*/copilot",
}


def install():
    environment = with_node()
    manifest, done = json.dumps({"private": True, "dependencies": PACKAGES}), CACHE / "installed"
    if done.exists() and done.read_text() == manifest:
        return
    (CACHE / "bin").mkdir(parents=True, exist_ok=True)
    (CACHE / "package.json").write_text(manifest)
    flags = ["--ignore-scripts", "--omit=optional", "--no-package-lock", "--no-audit", "--no-fund"]
    run("npm", "install", *flags, "--loglevel=error", cwd=CACHE, env=environment)
    targets = {name: next((CACHE / "node_modules").glob(at)) for name, at in PROGRAMS.items()}
    for name, target in (targets | {"node": NODE / "bin" / "node"}).items():
        (CACHE / "bin" / name).unlink(missing_ok=True)
        (CACHE / "bin" / name).symlink_to(target.resolve())
    done.write_text(manifest)


def main():
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    isolated = loopback_only(*as_root, "--pid", "--fork", "--kill-child", "--mount-proc")
    if isolated is None:
        sys.exit("These tests need Linux's namespaces, with `unshare` and `ip` on PATH.")
    install()
    pytest = [sys.executable, "-m", "pytest", "-m", "clients", "--timeout=900", "tests/clients"]
    options = sys.argv[1:] or ["-n", "auto", "--maxprocesses", "4", "--dist", "loadgroup"]
    return subprocess.run([*isolated, *pytest, *options], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
