"""What a backend says of its own state."""

from collections.abc import Callable

from pondpool.contract.rows import Row

Progress = Callable[[int, int], None]
"""Told how much of a long job is done, and how much there is."""


class Problem(Row, frozen=True):
    """Something that could not be imported. The message names the cause and the fix."""

    source: str
    location: str
    message: str
    line: int | None = None

    @property
    def stops_all(self) -> bool:
        """It is the archive's own, as a disk that is nearly full is, and not one source's."""
        return self.source == "archive"

    def __str__(self) -> str:
        line = f", line {self.line}" if self.line else ""
        return f"{self.location}{line}: {self.message}"


class SyncReport(Row, frozen=True):
    sessions: int = 0
    """How many were new or grew."""
    messages: int = 0
    records: int = 0
    skipped: int = 0
    problems: tuple[Problem, ...] = ()
    unfinished: bool = False
    """The time allowed ran out: call again."""


class SourceStats(Row, frozen=True):
    source: str
    sessions: int = 0
    messages: int = 0
    skipped_records: int = 0
    last_sync: float | None = None
    """Seconds since the epoch."""


class ArchiveStats(Row, frozen=True):
    sources: tuple[SourceStats, ...] = ()
    disk_bytes: int | None = None
    last_backup: float | None = None
    importing: bool = False
    embedding_backlog: int | None = None
    problems: tuple[Problem, ...] = ()


class Watch(Row, frozen=True):
    """A folder whose changes call for a sync."""

    folder: str
    recursive: bool = True
