"""A real OpenClaw in a HOME of its own, with the mock as its model and its Telegram."""

import contextlib
import http.client
import json
import signal
import socket
import subprocess
import time

import psutil

from tests.host.mock import Mock
from tests.support.outside import NODE
from tests.support.waiting import eventually

RELEASES = ["2026.5.18", "2026.9.6"]
INSTALL_IRC = ["plugins", "install", "npm:@openclaw/irc@2026.9.5", "--accept-capabilities"]
TOKEN = "test-only"
USER = {"id": 1001, "is_bot": False, "first_name": "Tester"}
DIRECT = {"id": 1001, "type": "private", "first_name": "Tester"}


def group(number):
    return {"id": -1005000 - number, "type": "supergroup", "title": f"Group {number}"}


def merged(base, over):
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return over


class Host:
    def __init__(self, cache, release, home):
        self.release, self.home = release, home
        self.is_old = release == RELEASES[0]
        self.config_file = home / ".openclaw" / "openclaw.json"
        self.mock = Mock()
        self.gateway = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.program = cache / "venv" / "bin" / "pondpool"
        bins = [cache / release / "node_modules" / ".bin", NODE / "bin"]
        switches = "NO_AUTO_UPDATE OFFLINE DISABLE_BONJOUR NO_RESPAWN SKIP_CANVAS_HOST"
        self.environment = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": ":".join([*map(str, bins), "/usr/bin", "/bin"]),  # pondpool is not on it
            "TZ": "UTC",
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "DO_NOT_TRACK": "1",
            "npm_config_offline": "true",
            **{f"OPENCLAW_{name}": "1" for name in switches.split()},
        }
        for folder in (".openclaw", "tmp", "workspace"):
            (home / folder).mkdir()
        self.config = self.first_config()

    def first_config(self):
        defaults = {
            "model": {"primary": "mock/scripted"},
            "workspace": str(self.home / "workspace"),
            "skipBootstrap": True,
            "skills": [],
            "heartbeat": {"every": "0m"},
            "compaction": {"keepRecentTokens": 20, "memoryFlush": {"enabled": False}},
        }
        model = {"id": "scripted", "name": "Scripted", "contextWindow": 200_000, "maxTokens": 4096}
        provider = {"baseUrl": f"{self.mock.url}/v1", "apiKey": TOKEN, "api": "openai-completions"}
        return {
            "update": {"checkOnStart": False},
            "discovery": {"mdns": {"mode": "off"}},
            "browser": {"enabled": False},
            **({} if self.is_old else {"telemetry": {"enabled": False}}),
            "logging": {"file": str(self.home / "host.log")},
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "token", "token": TOKEN},
                "controlUi": {"enabled": False},
            },
            "models": {
                "mode": "replace",
                "pricing" if self.is_old else "catalogRefresh": {"enabled": False},
                "providers": {"mock": provider | {"models": [model]}},
            },
            "agents": {"defaults": defaults},
            "tools": {"profile": "coding"},  # which hides plugins' tools, unless told otherwise
            "plugins": {"allow": ["telegram"], "slots": {"memory": "none"}},
            "messages": {"groupChat": {"visibleReplies": "automatic"}},
            "channels": {
                "telegram": {
                    "enabled": True,
                    "botToken": f"4242:{TOKEN}",
                    "apiRoot": self.mock.url,
                    "streaming": {"mode": "off"},
                    "dmPolicy": "allowlist",
                    "allowFrom": [str(USER["id"])],
                    "groupPolicy": "open",
                    "groups": {"*": {"requireMention": False}},
                }
            },
        }

    @property
    def config(self):
        return json.loads(self.config_file.read_text())

    @config.setter
    def config(self, value):
        self.config_file.write_text(json.dumps(value, indent=2))

    @contextlib.contextmanager
    def configured(self, extra):
        before = self.config
        self.config = merged(before, extra)
        try:
            yield self
        finally:
            self.config = before

    @contextlib.contextmanager
    def running(self, extra=None):
        """A gateway, with `extra` merged into the config for as long as it runs."""
        with self.configured(extra or {}):
            try:
                self.start()
                yield self
            finally:
                self.stop()

    def run(self, *arguments, expect=0):
        done = subprocess.run(
            arguments,
            env=self.environment,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    def pondpool(self, *arguments, expect=0):
        return self.run(self.program, *arguments, expect=expect)

    @property
    def log(self):
        return (self.home / "gateway.log").read_text()

    def start(self):
        self.mock.polled = False
        self.mock.updates.clear()
        with (self.home / "gateway.log").open("a") as log:
            self.gateway = subprocess.Popen(
                ["openclaw", "gateway", "run"],
                env=self.environment,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def is_ready():
            assert self.gateway.poll() is None, self.log
            with contextlib.suppress(OSError):
                return self.mock.polled and self.http("GET", "/readyz")[0] == 200

        eventually(is_ready, 300, what="the gateway")
        listening = psutil.Process(self.gateway.pid).net_connections("inet")
        assert any(each.laddr.port == self.port for each in listening), "only its launcher is ours"

    def stop(self, how=signal.SIGTERM):
        if self.gateway is None or self.gateway.poll() is not None:
            return
        self.gateway.send_signal(how)
        try:
            self.gateway.wait(90)
        finally:
            self.gateway.kill()

    def pondpools(self):
        """The `pondpool mcp --gateway` processes under the gateway."""
        parents = {}
        for child in psutil.Process(self.gateway.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if child.cmdline()[-2:] == ["mcp", "--gateway"]:
                    parents[child] = child.parent()
        # A worker looks like its parent from its fork until its exec.
        return [child for child, parent in parents.items() if parent not in parents]

    def http(self, method, path, body=None):
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=200)
        with contextlib.closing(connection):
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def invoke(self, tool, arguments, key="agent:main:main"):
        """Call a tool with no model turn, and return its text."""
        call = {"tool": tool, "args": arguments, "sessionKey": key}
        status, body = self.http("POST", "/tools/invoke", call)
        assert status == 200, body
        return json.loads(body)["result"]["content"][0]["text"]

    def say(self, chat, text, *steps, sender=USER):
        """Write to the bot, and wait for its reply. Returns the `Script` that the model played.

        The last step must be a text. With no steps, as for `/new`, any reply will do.
        """
        script, before = self.mock.script(text, *steps), len(self.mock.sent)
        serial = next(self.mock.serial)
        message = {"message_id": serial, "date": int(time.time()), "chat": chat, "text": text}
        if text.startswith("/"):
            command = {"type": "bot_command", "offset": 0, "length": len(text.split()[0])}
            message["entities"] = [command]
        self.mock.updates.append({"update_id": serial, "message": message | {"from": sender}})
        last = steps[-1] if steps else ""
        eventually(
            lambda: any(last in t for t in self.mock.sent[before:]), what=f"a reply to {text!r}"
        )
        return script
