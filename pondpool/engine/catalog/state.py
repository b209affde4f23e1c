"""What the catalog remembers of a session between batches."""

import zlib
from typing import Self

import msgspec
from msgspec import Struct, field

from pondpool.engine.catalog.records import Bookmark
from pondpool.harnesses.events import Facts

Owner = tuple[str, str, str | None, str | None, str | None]
"""source_agent, project, agent_id, parent_key and repo."""


class GenerationProgress(Struct, array_like=True):
    """How far one generation has been derived."""

    size: int = 0
    """The generation's, when its end was last reached."""
    bookmark: Bookmark = field(default_factory=Bookmark)
    facts: Facts = field(default_factory=Facts)
    stretch: int = 1
    is_stretch_empty: bool = True
    latest_response: int = 0
    """The row of the latest assistant message."""
    text: int = 0
    """The `text` row of the open block."""


class SessionState(Struct, array_like=True):
    epoch: int = 0
    progress: dict[int, GenerationProgress] = field(default_factory=dict)
    began: dict[int, int] = field(default_factory=dict)
    """The time of each generation's first message, which is the order they are derived in."""
    owner: Owner | None = None
    """That of the session's row, or the one that its next row is to have."""
    messages: int = 0
    spoken: int = 0
    stretches: int = 1
    first_time: int | None = None
    last_time: int | None = None
    prompt: str | None = None

    @classmethod
    def decode(cls, data: bytes | None) -> Self:
        return msgspec.msgpack.decode(zlib.decompress(data), type=cls) if data else cls()

    def encode(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self), 1)

    def afresh(self) -> "SessionState":
        """Start over, but with what was learnt of the owner and of the order."""
        return SessionState(self.epoch, began=self.began, owner=self.owner)
