"""Archive a log whose lines mean little alone: as it is, and as the messages that it adds up to.

A parser sees one record at a time, and may remember no text. So the adding up is done before the
archive, and the log itself is kept only to be restored.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pondpool.harnesses import snapshots
from pondpool.harnesses.base import FileStream, RowStream
from pondpool.harnesses.discovery import stamp
from pondpool.harnesses.documents import read_whole
from pondpool.harnesses.events import Facts
from pondpool.harnesses.patterns import file_stream
from pondpool.harnesses.values import Json, embedded

AddUp = Callable[[Iterable[Json]], Iterable[snapshots.Keyed]]


def log_streams(
    root: Path, path: Path, session_id: str, facts: Facts, add_up: AddUp
) -> Iterator[FileStream | RowStream]:
    def load() -> Iterable[snapshots.Keyed]:
        # A broken line is reported where the log itself is parsed.
        return add_up(filter(None, map(embedded, read_whole(path).split(b"\n"))))

    yield snapshots.snapshot_stream(session_id, "messages", facts, path, stamp(path), load)
    yield file_stream(root, path, session_id, facts)
