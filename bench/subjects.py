"""The programs under test: how each imports a corpus, where it keeps it, and how it serves MCP."""

import os
import re
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Self

import msgspec

from bench.corpus import transcripts
from bench.processes import Run, folder_bytes, run_measured
from bench.questions import Question

PONDPOOL = [sys.executable, "-m", "pondpool"]


class Subject(ABC):
    """One program with a store of its own, beside the corpus in `work / "home"`."""

    name: ClassVar[str]
    program: ClassVar[str]
    has_metrics: ClassVar[bool] = False

    def __init__(self, work: Path, *, vectors: bool = False) -> None:
        self.home = work / "home"
        self.folder = work / self.name
        self._vectors = vectors

    def with_vectors(self) -> Self:
        return type(self)(self.home.parent, vectors=True)

    @property
    @abstractmethod
    def store(self) -> Path:
        """What counts as its use of the disk."""

    @abstractmethod
    def import_command(self) -> list[str]: ...

    @abstractmethod
    def serve_command(self, metrics_port: int) -> list[str]: ...

    @classmethod
    def absence(cls) -> str | None:
        """Why it cannot be measured on this machine."""
        return None if shutil.which(cls.program) else f"{cls.program} is not on PATH"

    def version(self) -> str:
        return self._output([self.program, "--version"])

    def environment(self) -> dict[str, str]:
        """Nothing of the user's own settings or history gets through."""
        wanted = "PATH|PYTHONPATH" + (r"|HF_\w+|SSL_CERT_\w+" if self._vectors else "")
        passed = {name: value for name, value in os.environ.items() if re.fullmatch(wanted, name)}
        return {**passed, "HOME": str(self.home)}

    def translate(self, question: Question) -> Question | None:
        """The question in its own terms, if it has such a tool."""
        return question

    def disk_bytes(self) -> int:
        return folder_bytes(self.store)

    def first_import(self, *, reuse: bool = False) -> Run:
        """Import into an empty store. With `reuse`, keep an earlier run's store and figures."""
        record = self.folder / "import.json"
        if reuse and record.exists():
            return msgspec.json.decode(record.read_bytes(), type=Run)
        for old in (self.store, self.folder):
            shutil.rmtree(old, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self._configure()
        run = run_measured(self.import_command(), self.environment())
        record.write_bytes(msgspec.json.encode(run))
        return run

    def _configure(self) -> None:
        return

    def _output(self, command: list[str]) -> str:
        done = subprocess.run(command, env=self.environment(), capture_output=True, text=True)
        return done.stdout.strip()


class Builtin(Subject):
    name = "pondpool"
    program = sys.executable
    has_metrics = True

    @property
    def store(self) -> Path:
        return self.folder / "data"

    def version(self) -> str:
        return self._output([*PONDPOOL, "--version"])

    def environment(self) -> dict[str, str]:
        own = {"PONDPOOL_HOME": str(self.folder), "PONDPOOL_POND_MODE": "builtin"}
        return super().environment() | own | {"PONDPOOL_VECTOR_ENABLED": str(self._vectors).lower()}

    def _configure(self) -> None:
        if self._vectors:
            run_measured([*PONDPOOL, "model", "--embed"], self.environment())

    def import_command(self) -> list[str]:
        return [*PONDPOOL, "sync"]

    def serve_command(self, metrics_port: int) -> list[str]:
        return [*PONDPOOL, "mcp", "--metrics-port", str(metrics_port)]


class Pond(Subject):
    name = "pond"
    program = "pond"

    @property
    def store(self) -> Path:
        return self.folder / "data"

    def environment(self) -> dict[str, str]:
        kinds = ("CONFIG", "DATA", "CACHE", "STATE")
        places = {f"XDG_{kind}_HOME": str(self.folder / kind.lower()) for kind in kinds}
        embeddings = {"POND_EMBEDDINGS_ENABLED": str(self._vectors).lower()}
        return super().environment() | places | embeddings

    def import_command(self) -> list[str]:
        return ["pond", "sync"]

    def serve_command(self, metrics_port: int) -> list[str]:
        """As its plugin starts it, but not at nice 19, which would hand the CPU to our client."""
        return ["pond", "serve", "--transport", "stdio", "--with-sync", "--sync-every", "5"]

    def _configure(self) -> None:
        config = self.folder / "config" / "pond" / "config.toml"
        config.parent.mkdir(parents=True)
        path = msgspec.json.encode(str(transcripts(self.home))).decode()
        config.write_text(f"[adapters.claude-code]\nenabled = true\npath = {path}\n")


class OverPond(Pond):
    name = "pondpool-over-pond"
    has_metrics = True

    def version(self) -> str:
        return f"{self._output([*PONDPOOL, '--version'])} over {super().version()}"

    def environment(self) -> dict[str, str]:
        own = {"PONDPOOL_HOME": str(self.folder / "pondpool"), "PONDPOOL_POND_MODE": "managed"}
        return super().environment() | own

    def serve_command(self, metrics_port: int) -> list[str]:
        """pond runs SQL only for a client that reaches its whole store."""
        return [*PONDPOOL, "mcp", "--chats", "--metrics-port", str(metrics_port)]


class Agentsview(Subject):
    """It would go online by default, so it runs in a network namespace that has only loopback."""

    name = "agentsview"
    program = "agentsview"

    # Its MCP server is a proxy to its HTTP server; the pipes reach into the namespace.
    _SERVE = """
        agentsview serve --no-browser --no-update-check --port 18080 </dev/null >&2 &
        until curl -sf -o /dev/null http://127.0.0.1:18080/api/v1/stats; do
            kill -0 $! || exit 1
            sleep 0.2
        done
        agentsview mcp --server http://127.0.0.1:18080
        kill $!
        wait
    """

    @property
    def store(self) -> Path:
        return self.home / ".agentsview"

    @classmethod
    def absence(cls) -> str | None:
        for needed in (cls.program, "unshare", "ip", "curl"):
            if not shutil.which(needed):
                return f"{needed} is not on PATH"
        if subprocess.run(_offline("true"), capture_output=True).returncode:
            return "this user may not make a network namespace to keep it offline"
        return None

    def version(self) -> str:
        return self._output(_offline("agentsview --version")).partition(" (")[0]

    def environment(self) -> dict[str, str]:
        quiet = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}
        return super().environment() | quiet

    def import_command(self) -> list[str]:
        return _offline("AGENTSVIEW_NO_DAEMON=1 exec agentsview sync")

    def serve_command(self, metrics_port: int) -> list[str]:
        return _offline(self._SERVE)

    def translate(self, question: Question) -> Question | None:
        if question.tool != "pond_search":
            return None
        return msgspec.structs.replace(question, tool="search_sessions")


def _offline(script: str) -> list[str]:
    as_root = ["--map-root-user"] if os.geteuid() else []
    return ["unshare", "--net", *as_root, "sh", "-c", f"ip link set lo up || exit 1\n{script}"]
