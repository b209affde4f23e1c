"""oh-my-pi: pi's entries, after a title line that is overwritten in place."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pondpool.harnesses.base import FileStream, Unit
from pondpool.harnesses.discovery import head
from pondpool.harnesses.events import Facts
from pondpool.harnesses.pi import Pi
from pondpool.harnesses.pi_entries import EntryParser
from pondpool.harnesses.values import Json, name


class TitledParser(EntryParser):
    """Reads pi's entries, and oh-my-pi's titles among them."""

    def read(self, entry: Json) -> None:
        if entry.get("type") in ("title", "title_change", "session"):
            self.events.append(Facts(title=name(entry.get("title"))))
        if entry.get("type") != "title" or "id" in entry:  # the first line is not of the tree
            super().read(entry)


class OhMyPi(Pi):
    """Finds oh-my-pi's sessions. A subagent's lies in a folder named after its parent's file."""

    name = "oh-my-pi"
    parser_type = TitledParser

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        parent = Path(f"{unit.path.parent}.jsonl")
        for stream in super().streams(root, unit):
            if not parent.is_file():
                yield stream
                continue
            parent_id = self.session_id(parent, list(islice(head(parent), 3)))
            kind = "oh-my-pi/subagent"
            facts = replace(stream.facts, source_agent=kind, parent_session_id=parent_id)
            yield replace(stream, facts=facts)


HARNESS = OhMyPi()
