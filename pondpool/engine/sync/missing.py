"""Find the sessions of OpenClaw that another archive should hold by now, and does not."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pondpool.contract.jobs import FindMissing
from pondpool.contract.reports import Problem
from pondpool.engine.sync.chunks import blamed_on_source
from pondpool.harnesses import load_harness
from pondpool.harnesses.base import BrokenRecord, FileStream, RowStream, SourceError
from pondpool.harnesses.discovery import decompressed
from pondpool.harnesses.events import Message
from pondpool.harnesses.json_parser import is_spoken


def find_missing(job: FindMissing) -> tuple[str, ...]:
    held, missing = set(job.held), set()
    for stream in _streams(map(Path, job.roots)):
        kind = (stream.facts.source_agent or "").partition("/")[2]
        if held.isdisjoint(_names(stream)) and not stream.facts.deleted and kind not in job.skipped:
            with suppress(SourceError), blamed_on_source():
                if (began := _first_speech(stream)) is not None and began < job.before:
                    missing.add(stream.session_id)
    return tuple(sorted(missing))


def _names(stream: FileStream | RowStream) -> Iterator[str]:
    yield stream.session_id
    if isinstance(stream, FileStream):  # pond goes by the file's name, such as `<id>-topic-7`
        yield stream.path.name.partition(".jsonl")[0]


def _streams(roots: Iterable[Path]) -> Iterator[FileStream | RowStream]:
    """What we cannot read either is no evidence."""
    harness = load_harness("openclaw")
    for root in roots:
        with suppress(OSError):
            for unit in harness.units(root):
                with suppress(SourceError, OSError):
                    found = harness.streams(root, unit)
                    yield from (each for each in found if not isinstance(each, Problem))


def _first_speech(stream: FileStream | RowStream) -> int | None:
    parser = load_harness("openclaw").parser(stream.session_id, stream.name, None)
    for record in _records(stream):
        with suppress(BrokenRecord):
            for event in parser.feed(record):
                if isinstance(event, Message) and is_spoken(event.parts):
                    return event.timestamp
    return None


def _records(stream: FileStream | RowStream) -> Iterator[bytes]:
    if isinstance(stream, RowStream):
        yield from stream.read(None).records
        return
    with stream.path.open("rb") as file:
        yield from decompressed(file) if stream.path.suffix == ".zst" else file
