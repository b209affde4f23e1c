"""pond does its own importing. This runs one of its syncs, or reads how the last one went."""

import subprocess
from collections.abc import Iterable
from datetime import datetime

import msgspec

from pondpool.backends.pond import adapters, binary, losses
from pondpool.config import Config
from pondpool.config.settings import Mode
from pondpool.contract.errors import RecallError
from pondpool.contract.reports import Problem, SyncReport


class Outcome(msgspec.Struct, frozen=True):
    """What `pond sync` prints, and what pond keeps of its latest run."""

    sessions_inserted: int = 0
    messages_inserted: int = 0
    error: str | None = None
    finished_at: datetime | None = None
    duration_secs: float = 0
    failed_adapters: tuple[losses.Adapter, ...] = ()
    degraded_adapters: tuple[losses.Adapter, ...] = ()

    @property
    def began(self) -> float:
        """With a second to spare, since a file's time is coarse."""
        return self.finished_at.timestamp() - self.duration_secs - 1 if self.finished_at else 0

    def report(self, problems: Iterable[Problem]) -> SyncReport:
        if self.error:
            raise RecallError("unavailable", f"pond's sync failed: {self.error}")
        return SyncReport(self.sessions_inserted, self.messages_inserted, problems=tuple(problems))


def sync_once(config: Config, mode: Mode, *, wait: bool = True) -> SyncReport:
    """Without `wait`, do nothing if another pond is syncing."""
    if mode == "url":
        raise RecallError("invalid", "the server at pond.url does the syncing; run this there")
    if not adapters.config_file(config).exists():
        # Only `serve` can set pond up unasked. It ends as soon as it finds its stdin closed.
        run_pond(config, "serve", "--transport", "stdio", *binary.bootstrap_arguments(config))
    done = run_pond(config, "sync", "--format", "json", *([] if wait else ["--no-wait"]))
    try:
        outcome = msgspec.json.decode(done.stdout, type=Outcome)
    except msgspec.DecodeError:
        raise failure(done) from None
    troubled = (*outcome.failed_adapters, *outcome.degraded_adapters)
    return outcome.report(losses.note_adapters(config, troubled))


def known_losses(config: Config) -> list[Problem]:
    return losses.known(config, since=(last_sync(config) or Outcome()).began)


def warnings(config: Config) -> list[str]:
    """What keeps a managed pond from holding this user's history, each with its way out."""
    return [*losses.unread_harnesses(config), *map(str, known_losses(config))]


def last_sync(config: Config) -> Outcome | None:
    """The newest record of any store: pond names them by a hash that only it can make."""
    try:
        records = binary.state_folder(config).glob("last-sync-*.json")
        newest = max(records, key=lambda path: path.stat().st_mtime_ns)
        return msgspec.json.decode(newest.read_bytes(), type=Outcome)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def run_pond(config: Config, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    """It is not niced, since a command waits for it, and so does any pond that wants its lock."""
    return subprocess.run(
        [binary.locate(config).path, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=binary.environment(config),
    )


def failure(done: subprocess.CompletedProcess[bytes]) -> RecallError:
    last_words = done.stderr.decode(errors="replace").strip()[-1000:]
    return RecallError("unavailable", f"pond exited with code {done.returncode}: {last_words}")
