"""What each running pondpool says of itself, and how to ask them all. Needs no trio."""

import json
from contextlib import suppress
from typing import NamedTuple

import msgspec
import psutil
from msgspec import Struct

from pondpool.bridge import sockets
from pondpool.config import Config, ConfigError
from pondpool.contract.reports import ArchiveStats
from pondpool.contract.scope import Scope

_ANSWER_SECONDS = 3.0


class Usage(NamedTuple):
    """What a process uses."""

    rss_bytes: int
    cpu_seconds: float


def usage_of(pid: int | None) -> Usage | None:
    """Return None for a worker that is no process of ours, or that has just gone."""
    if pid is None:
        return None
    try:
        process = psutil.Process(pid)
        times = process.cpu_times()
        return Usage(process.memory_info().rss, times.user + times.system)
    except psutil.Error:
        return None


class Worker(Struct, frozen=True):
    """One worker of a running pondpool."""

    role: str
    slot: int
    state: str
    pid: int | None
    calls: int
    answered: int
    rss_bytes: int | None
    cpu_seconds: float | None


class Running(Struct, frozen=True):
    """The report of one running pondpool."""

    kind: str
    """`serve`, `web`, `mcp` or `gateway`."""
    pid: int
    responding: bool = True
    version: str = ""
    backend: str = ""
    url: str | None = None
    uptime_seconds: float = 0
    rss_bytes: int = 0
    cpu_seconds: float = 0
    bridges: int = 0
    queued: int = 0
    restarts: int = 0
    outcomes: dict[str, int] = {}
    durations: dict[str, int] = {}
    """How many calls took at most so many seconds, as in a Prometheus histogram."""
    workers: tuple[Worker, ...] = ()
    faults: tuple[str, ...] = ()
    archive: ArchiveStats = ArchiveStats()

    @property
    def calls(self) -> int:
        return sum(self.outcomes.values())

    @property
    def failures(self) -> int:
        """Calls that failed through no fault of their callers'."""
        ours = ("timeout", "overloaded", "unavailable", "internal")
        return sum(self.outcomes.get(code, 0) for code in ours)

    @property
    def total_rss_bytes(self) -> int:
        return self.rss_bytes + sum(worker.rss_bytes or 0 for worker in self.workers)


class Link(Struct, frozen=True):
    """A running pondpool's answer to a request for a link to its viewer."""

    url: str | None
    refusal: str | None = None


def run_folder(config: Config) -> str:
    return str(config.places.state / "run")


def all_running(config: Config) -> list[Running]:
    found = []
    for path in sockets.listed(run_folder(config)):
        if peer := sockets.connect(path, _ANSWER_SECONDS):
            with peer:
                answer = sockets.ask(peer, json.dumps({"format": sockets.FORMAT, "want": "status"}))
            try:
                found.append(msgspec.json.decode(answer, type=Running))
            except msgspec.DecodeError:
                found.append(Running(*sockets.owner(path), responding=False))
    return found


def viewer_link(config: Config, token: str | None, within: Scope) -> str | None:
    """Ask for a link to the viewer of a running pondpool, if one has a viewer."""
    opening = {"format": sockets.FORMAT, "want": "link", "token": token, "within": within}
    folder = run_folder(config)
    for path in sockets.listed(folder, "serve") + sockets.listed(folder, "web"):
        if peer := sockets.connect(path, _ANSWER_SECONDS):
            with peer, suppress(msgspec.DecodeError):
                answer = sockets.ask(peer, msgspec.json.encode(opening).decode())
                link = msgspec.json.decode(answer, type=Link)
                if link.refusal:
                    raise ConfigError(link.refusal)
                if link.url:
                    return link.url
    return None
