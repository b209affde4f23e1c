"""Write a conversation as a new session: a module for each client that can take a hand-off."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from pondpool.harnesses.base import Export
from pondpool.harnesses.values import Json
from pondpool.registry.roots import Environment

NO_MODEL = "pondpool"
"""Stands where a client must be told which model gave an answer."""


class HandOff(Struct, frozen=True):
    """A conversation for a client to carry on. It is plain text, which any model takes."""

    title: str
    folder: str
    time: int
    exchanges: tuple[tuple[str, str], ...]
    """Each prompt, with its answer."""

    def turns(self) -> Iterator[tuple[Literal["user", "assistant"], str, int]]:
        """Yield each role and text, with times that rise until just before `time`."""
        start = self.time - 2 * len(self.exchanges)
        for number, (prompt, answer) in enumerate(self.exchanges):
            yield "user", prompt, start + 2 * number
            yield "assistant", answer, start + 2 * number + 1


class NewFile(Struct, frozen=True):
    """A transcript, and where its client looks for it."""

    path: Path
    data: bytes

    @classmethod
    def of(cls, path: Path, records: Iterable[Json]) -> "NewFile":
        return cls(path, msgspec.json.Encoder().encode_lines(records))


Writer = Callable[[HandOff, Path, Environment], tuple[str, NewFile | Export]]
"""Makes a session under a new id, given its client's root. It may read that client's settings."""


def load_writer(harness: str) -> Writer:
    """Import the writer of one of `registry.RECEIVERS`."""
    writer: Writer = import_module(f"{__name__}.{harness.replace('-', '_')}").write
    return writer
