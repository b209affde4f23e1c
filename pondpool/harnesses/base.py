"""The interface behind which each harness sits.

A harness does two jobs. It finds streams of records in its own folders, which sync copies into the
archive; and it parses archived records, with no I/O, so that all can be derived again after the
sources are gone.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from msgspec import Struct

from pondpool.contract.reports import Problem, Watch
from pondpool.harnesses.events import Event, Facts

IMPORTED = -1
"""The precedence of a stream that came from an export. The harness's own files know best."""

StreamKind = Literal["transcript", "prompts", "file", "label"]
"""Records; a session's lines of a prompt history; a side file; or one that gives its title."""


class Stream(Struct, frozen=True, kw_only=True):
    """One place that holds records of one session."""

    session_id: str
    name: str
    """Tells a session's streams apart. It stays the same when a file is moved or compressed."""
    facts: Facts
    """What the store knows outside the records, such as the session's key. It is archived too,
    and wins over what the records say."""
    precedence: int = 0
    """Where a session's streams hold the same message, the highest precedence wins."""
    kind: StreamKind = "transcript"


class FileStream(Stream, frozen=True, kw_only=True):
    """A JSONL file, compressed if it ends in `.zst`. Sync does the reading."""

    path: Path


class Rows(Struct, frozen=True):
    """The records that a `RowStream` has gained since its last cursor."""

    records: Iterable[bytes]
    """JSON, each without a line end."""
    cursor: str
    """Where the next read resumes, once all of `records` is stored."""
    restarted: bool = False
    """The source was rewritten, so `records` is all of it again."""


class RowStream(Stream, frozen=True, kw_only=True):
    """Records in a database or a tree of files. The harness does the reading."""

    location: str
    read: Callable[[str | None], Rows]
    """Takes the last cursor. Call it before asking `Harness.streams` for the next stream.
    It, and the iteration of its records, may raise `SourceError` or `OSError`."""


class Unit(Struct, frozen=True):
    """What sync can skip whole, or back off from: a file, or a database."""

    location: str | Path
    """Text will do: most units are skipped, and making a `Path` costs as much as a `stat`."""
    stamp: str
    """Changes whenever this unit's streams or their facts may have. It is cheap to take."""
    recent_only: bool = False
    """Only a large database's active sessions need be read. Its stamp then says so, and the next
    full scan reads the rest."""

    @property
    def path(self) -> Path:
        return Path(self.location)


class BrokenRecord(Exception):
    """The record cannot be understood. It stays in the archive; its neighbours are parsed."""


class SourceError(Exception):
    """A source cannot be read just now. The message names the cause and the fix."""


class BadContent(SourceError):
    """The fault lies in the source's bytes, so reading it again is useless until they change."""


class Parser(Protocol):
    """Turns the records of one stream, in order, into events."""

    def feed(self, record: bytes) -> Iterable[Event]:
        """Parse one line, as stored (BOM, CR and all; maybe blank), or raise `BrokenRecord`."""

    def state(self) -> bytes:
        """A small value from which `Harness.parser` resumes. It holds ids and paths only."""


class Harness(Protocol):
    """Finds and parses one harness's records. `pondpool.registry` says where its roots are."""

    name: str

    def watches(self, root: Path) -> list[Watch]: ...

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        """Every unit under `root`, or only those that the `changed` paths bear on."""

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream | Problem]:
        """A `Problem` costs one part of the unit. A `SourceError` or `OSError` ends it."""

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser: ...


@runtime_checkable
class Rebuilder(Protocol):
    """A harness that makes rows of a file, and can give that file back."""

    def rebuild(self, records: Iterable[bytes]) -> bytes | None:
        """The file's bytes, which belong at the stream's name. None if the rows were no file."""


class Export(Struct, frozen=True):
    """A session as a JSON file, and the harness's command that loads it, given the file's path."""

    data: bytes
    command: tuple[str, ...]


@runtime_checkable
class Exporter(Protocol):
    """A harness that keeps sessions in a database, and can load one from a file."""

    def export(self, records: Iterable[bytes]) -> Export | None:
        """None if the records make no session."""


@runtime_checkable
class Continuer(Protocol):
    """A harness whose transcript may leave its earlier history in another's file."""

    def continues(self, header: bytes) -> str | None:
        """The id that the other file's name ends in, if this first record names one."""
