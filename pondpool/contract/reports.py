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


class Holder(Row, frozen=True):
    """A process that holds one of the archive's locks."""

    pid: int
    is_stopped: bool = False

    def __str__(self) -> str:
        if not self.is_stopped:
            return f"pid {self.pid}, which is writing to the archive"
        return (
            f"pid {self.pid}, which was stopped while it held the archive; "
            f"resume it with `kill -CONT {self.pid}`, or end it"
        )

    @property
    def complaint(self) -> str:
        return f"importing waits for {self}"

    @property
    def stale_reason(self) -> str:
        return f"it may be stale, as {self.complaint}"


class SyncReport(Row, frozen=True):
    """What one sync imported, and what stood in its way."""

    sessions: int = 0
    """How many were new or grew."""
    messages: int = 0
    records: int = 0
    skipped: int = 0
    problems: tuple[Problem, ...] = ()
    unfinished: bool = False
    """The time allowed ran out: call again."""
    blocked_by: Holder | None = None
    """Whom it gave up waiting for."""


class SourceStats(Row, frozen=True):
    """What the archive holds of one harness."""

    source: str
    sessions: int = 0
    messages: int = 0
    skipped_records: int = 0
    last_sync: float | None = None
    """Seconds since the epoch."""


class ArchiveStats(Row, frozen=True):
    """What the archive holds, and how it is doing."""

    sources: tuple[SourceStats, ...] = ()
    disk_bytes: int | None = None
    last_backup: float | None = None
    importing: bool = False
    stopped_holder: Holder | None = None
    embedding_backlog: int | None = None
    problems: tuple[Problem, ...] = ()


class Watch(Row, frozen=True):
    """A folder whose changes call for a sync."""

    folder: str
    recursive: bool = True
