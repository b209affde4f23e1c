"""Parse a generation's blocks into records and events, and report those that do not parse."""

from collections.abc import Iterator, Sequence
from io import BytesIO

import apsw
import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from pondpool.contract.errors import RecallError
from pondpool.contract.reports import Problem
from pondpool.engine.archive.blocks import LINE_LIMIT, Block
from pondpool.engine.archive.forgotten import HUSK, without_title
from pondpool.engine.archive.store import Archive, ArchivedSession, Generation
from pondpool.engine.catalog.shared_lines import split_line
from pondpool.harnesses import FORMATS, load_harness
from pondpool.harnesses.base import BrokenRecord, Parser
from pondpool.harnesses.copies import Copies
from pondpool.harnesses.events import Event, Facts, Message, Spend
from pondpool.harnesses.prompt_history import PromptParser

MOST_PROBLEMS = 50
NO_MEMORY = "too large for the memory at hand; allow more, then run `pondpool verify --rebuild`"


def skipped_record(harness: str, location: str, line: int, reason: str) -> Problem:
    if not line:  # a side file, whose reason says what became of it
        return Problem(harness, location, reason, line)
    return Problem(harness, location, f"{reason}; the record is archived but not searchable", line)


def skipped_records(db: apsw.Connection) -> list[Problem]:
    """List the records that could not be parsed, latest first."""
    rows = db.execute(
        "SELECT d.harness, s.location, s.line, s.reason FROM skipped s"
        " JOIN derivation d USING (archived) ORDER BY s.rowid DESC LIMIT ?",
        (MOST_PROBLEMS,),
    )
    return [skipped_record(*row) for row in rows]


TOO_LONG = f"the line is longer than {LINE_LIMIT >> 20} MiB"
TORN = "half a record shares this line with whole ones, which were read"

_encode = msgspec.msgpack.Encoder().encode


class Bookmark(Struct, array_like=True):
    """Where parsing stands in a generation."""

    number: int = 0
    offset: int = 0
    """The bytes already read of the block with that number."""
    line: int = 0
    is_mid_line: bool = False
    """The last record had no line end yet."""
    parser: bytes | None = None
    copies: Copies = field(default_factory=Copies)


class Record(Struct, gc=False):
    """One line of a source, with its events or the reason why it gave none."""

    line: int
    data: bytes
    events: Sequence[Event] = ()
    fault: str | None = None


class RecordReader:
    """Feeds a generation's blocks to its harness's parser, starting from a bookmark."""

    def __init__(self, archived: ArchivedSession, generation: Generation, start: Bookmark) -> None:
        if generation.format not in FORMATS:
            cause = f"the archive holds {generation.format} sessions"
            raise RecallError("unavailable", f"{cause}; upgrade pondpool to read them")
        self._parser: Parser = (
            PromptParser(generation.format, archived.session_id)
            if generation.kind == "prompts"
            else load_harness(generation.format).parser(
                archived.session_id, generation.name, start.parser
            )
        )
        self._number, self._offset = start.number, start.offset
        self._line, self._is_mid_line = start.line, start.is_mid_line
        self.copies = replace(start.copies)

    def bookmark(self) -> Bookmark:
        state, copies = self._parser.state(), replace(self.copies)
        return Bookmark(self._number, self._offset, self._line, self._is_mid_line, state, copies)

    def is_past(self, block: Block) -> bool:
        return self._number > block.number

    def records(self, block: Block, data: bytes) -> list[Record]:
        """Parse those of the block's records that have not been read yet."""
        unread = data[self._offset :]
        if block.kind == "open":
            self._number, self._offset = block.number, len(data)
        else:
            self._number, self._offset = block.number + 1, 0
        if block.kind == "fragment":
            return [self._fragment(unread)]
        if not unread:
            return []
        lines = [line.removesuffix(b"\n") for line in BytesIO(unread)]  # `split` is slower
        was_mid_line, self._is_mid_line = self._is_mid_line, not unread.endswith(b"\n")
        if was_mid_line:  # the rest of that line, which is usually just its end
            if lines[0].strip():
                self._line -= 1
            else:
                del lines[0]
        first = self._line + 1
        self._line += len(lines)
        return [self._parse(number, line) for number, line in enumerate(lines, first)]

    def _fragment(self, data: bytes) -> Record:
        record = Record(self._line + 1, data.removesuffix(b"\n"))
        if data.endswith(b"\n"):
            self._line += 1
            record.fault = None if data.startswith(HUSK) else TOO_LONG
        return record

    def _parse(self, number: int, line: bytes) -> Record:
        record = self._feed(number, line)
        if record.fault not in (None, NO_MEMORY) and len(pieces := split_line(line)) > 1:
            found = [self._feed(number, piece) for piece in pieces]
            events = [event for each in found for event in each.events]
            is_torn = any(each.fault for each in found)
            record = Record(number, line, events, TORN if is_torn else None)
        if line.startswith(HUSK):
            record.fault = None
            record.events = [
                without_title(event) if isinstance(event, Facts) else event
                for event in record.events
                if not isinstance(event, Message | Spend)
            ]
        return record

    def _feed(self, number: int, data: bytes) -> Record:
        try:
            if events := tuple(self._parser.feed(data)):
                events = tuple(self.copies.among(events))
                # A lone surrogate or a huge number would otherwise fail every later batch as well.
                _encode(events)
        except BrokenRecord as error:
            return Record(number, data, fault=str(error))
        except MemoryError:
            return Record(number, data, fault=NO_MEMORY)
        except Exception as error:  # a parser's own fault must not stop the import for ever
            return Record(number, data, fault=f"the parser failed with {type(error).__name__}")
        return Record(number, data, events)


def all_records(
    archive: Archive, archived: ArchivedSession, generation: Generation
) -> Iterator[Record]:
    reader = RecordReader(archived, generation, Bookmark())
    for block in archive.blocks(generation.id):
        yield from reader.records(block, archive.salvage(block))
