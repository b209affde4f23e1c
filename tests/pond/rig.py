"""Scratch ponds, and recall as a plain object, for tests that are not async."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal

from pondpool import open_recall
from pondpool.config import load_config
from pondpool.service.app import OPERATOR, Client
from tests.support.waiting import eventually

POND = shutil.which("pond")
GATEWAY = Client(name="gateway", gateway=True)

needs_pond = [
    pytest.mark.pond,
    pytest.mark.skipif(POND is None, reason="needs the real pond on PATH"),
]


def environment(folder, name="pondpool", **more):
    """For a pond and a pondpool that live under `folder`."""
    places = {"HOME": str(folder / "home"), "PONDPOOL_HOME": str(folder / name)}
    return {"PATH": os.environ["PATH"], "TZ": "UTC", **places, **more}


def configure_pond(home):
    path = home / ".config" / "pond" / "config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    sources = {"openclaw": home / ".openclaw", "claude-code": home / ".claude" / "projects"}
    path.write_text(
        "".join(
            f"[adapters.{name}]\nenabled = true\npath = {json.dumps(str(folder))}\n"
            for name, folder in sources.items()
            if folder.exists()
        )
    )
    return path


def run_pond(env, *arguments):
    done = subprocess.run([POND, *arguments], env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


def stand_in(folder, *arguments):
    """A program named pond that plays back recorded exchanges, or records them."""
    path = folder / "bin" / "pond"
    path.parent.mkdir(exist_ok=True)
    command = [sys.executable, Path(__file__).with_name("tape.py"), *arguments]
    path.write_text(f'#!/bin/sh\nexec {" ".join(f"{str(word)!r}" for word in command)} "$@"\n')
    path.chmod(0o700)
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def listening(command, env, port, **options):
    def is_up():
        assert process.poll() is None, f"{command} exited with {process.returncode}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, **options) as process:
        try:
            eventually(is_up)
            yield process
        finally:
            process.kill()


def pond_serving(env, port, *more):
    return listening([POND, "serve", "--port", str(port), *more], env, port)


def pondpool_serving(env, port):
    return listening([sys.executable, "-m", "pondpool", "serve", "--port", str(port)], env, port)


class Blocking:
    def __init__(self, portal, recall):
        self.portal = portal
        self.recall = recall

    def call(self, tool, arguments, caller=None):
        """With a caller, as `pondpool mcp --gateway` would answer."""
        client = OPERATOR if caller is None else GATEWAY
        return self.portal.call(lambda: self.recall.call(tool, arguments, caller, client=client))

    def text(self, tool, caller=None, **arguments):
        reply = self.call(tool, arguments, caller)
        assert not reply.is_error, reply.text
        return reply.text

    def workers(self):
        return self.portal.call(self.recall.pool.snapshot)[0].workers


@contextmanager
def opened(env, **pond):
    config = load_config({"pond": pond}, environ=env)
    with (
        start_blocking_portal("trio") as portal,
        portal.wrap_async_context_manager(open_recall(config)) as recall,
    ):
        yield Blocking(portal, recall)
