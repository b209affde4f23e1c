"""The export of a chat service: a zip, or the JSON in it, that lists every conversation."""

import io
import re
import zipfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO

from pondpool.contract.reports import Watch
from pondpool.harnesses import snapshots
from pondpool.harnesses.base import (
    IMPORTED,
    BadContent,
    BrokenRecord,
    Parser,
    Rows,
    RowStream,
    Unit,
)
from pondpool.harnesses.discovery import stamp
from pondpool.harnesses.events import Facts
from pondpool.harnesses.json_parser import JsonParser
from pondpool.harnesses.values import SKIMMER, Json, decode, digest, instant, name

MAX_CONVERSATION_CHARS = 256 << 20
MAX_UNPACKED_BYTES = 16 << 30

_LISTS = re.compile(r"(?:^|/)conversations(?:-\d+)?\.json$")
_BETWEEN = re.compile(r"[\s,]*")
_FIRST_READ = 1 << 20
_WANTED = "give the zip that ChatGPT or claude.ai sent, or the conversations.json in it"


def conversations(path: Path) -> Generator[Json, None, None]:
    """Read them one at a time. Nothing else in a zip is opened: it describes the account."""
    if not zipfile.is_zipfile(path):
        with path.open("rb") as file:
            yield from _items(file)
        return
    with zipfile.ZipFile(path) as archive:
        lists = [member for member in archive.infolist() if _LISTS.search(member.filename)]
        if not lists:
            raise BadContent(f"the zip holds no conversations.json; {_WANTED}")
        if sum(member.file_size for member in lists) > MAX_UNPACKED_BYTES:
            raise BadContent(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
        for member in lists:
            with archive.open(member) as opened:
                yield from _items(opened)


def format_of(path: Path) -> str:
    with closing(conversations(path)) as found:
        first = next(found, {})
    if "mapping" not in first and "chat_messages" not in first:
        raise BadContent(f"it lists no conversation of ChatGPT or claude.ai; {_WANTED}")
    return "chatgpt-export" if "mapping" in first else "claude-ai-export"


def _items(file: IO[bytes]) -> Iterator[Json]:
    reader = io.TextIOWrapper(file, "utf-8-sig", errors="replace")
    text, at, number = reader.read(_FIRST_READ).lstrip(), 1, 1
    if not text.startswith("["):
        raise BadContent(f"it is not a JSON list in UTF-8; {_WANTED}")
    while True:
        at = between.end() if (between := _BETWEEN.match(text, at)) else at
        if text.startswith("]", at):
            return
        try:
            start = at
            at = SKIMMER.raw_decode(text, start)[1]
            yield decode(text[start:at])
            number += 1
        except (ValueError, RecursionError, BrokenRecord):
            text, at = text[start:], 0
            more = reader.read(max(len(text), _FIRST_READ))
            if not more or len(text) > MAX_CONVERSATION_CHARS:
                raise BadContent(
                    f"conversation {number} is cut short, broken or larger than"
                    f" {MAX_CONVERSATION_CHARS >> 20} MiB, so the rest is left out; export again"
                ) from None
            text += more


class ExportHarness:
    """A `Harness` that is read on request, and whose root is one export."""

    name: str
    parser_type: type[JsonParser]

    def records(self, conversation: Json) -> Iterable[snapshots.Keyed]:
        """Give a conversation's head and its messages in order, or nothing if it is empty."""
        raise NotImplementedError

    def watches(self, root: Path) -> list[Watch]:
        return []

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        if root.is_file():
            yield Unit(root, stamp(root))

    def streams(self, root: Path, unit: Unit) -> Iterator[RowStream]:
        for each in conversations(unit.path):
            ids = (name(each.get(field)) for field in ("uuid", "conversation_id", "id"))
            yield RowStream(
                session_id=next(filter(None, ids), None)
                or digest(each.get("title"), each.get("create_time")),
                name="export",
                facts=Facts(project=self.name),
                precedence=IMPORTED,
                location=self.name,  # so that a later export continues this one
                read=partial(self._read, each),
            )

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return self.parser_type(session_id, state)

    def _read(self, conversation: Json, cursor: str | None) -> Rows:
        changed = instant(conversation.get("update_time") or conversation.get("updated_at")) or 0
        age = f"{changed:015}"
        if cursor and cursor[: len(age)] > age:
            return Rows((), cursor)  # an older export must not undo a newer one
        load = partial(self.records, conversation)
        return snapshots.changes(age + digest(conversation), load, cursor)
