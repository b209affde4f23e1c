"""Archive a transcript that is plain text as a log of its blocks, from which it can be rebuilt."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from pondpool.harnesses import snapshots
from pondpool.harnesses.documents import read_whole
from pondpool.harnesses.values import embedded, mapping

Block = tuple[str, str]
"""Who wrote a piece of the file, and that piece as it stands."""


def read_exactly(path: Path) -> str:
    return read_whole(path).decode(errors="surrogateescape")


def records(blocks: Iterable[Block]) -> Iterator[snapshots.Keyed]:
    for number, (writer, text) in enumerate(blocks):
        record = {"type": "item", "id": str(number), "item": {"writer": writer, "text": text}}
        # The standard encoder can spell the bytes that are not UTF-8.
        yield str(number), json.dumps(record).encode()


def rebuild(log: Iterable[bytes]) -> bytes | None:
    """Put the file together as it last was. None if the log is not of such a file."""
    latest = snapshots.replay(log).values()
    blocks = (record for record in latest if "writer" in mapping(embedded(record).get("item")))
    text = "".join(json.loads(record)["item"]["text"] for record in blocks)
    return text.encode(errors="surrogateescape") or None
