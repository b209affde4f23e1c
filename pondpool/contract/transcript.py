"""A whole session with its tool bodies, as the companions are handed it."""

from pondpool.contract.rows import Part, Role, Row
from pondpool.contract.scope import Owner


class WholeMessage(Row, frozen=True):
    """A message with all its parts."""

    message_id: str
    role: Role
    timestamp: int
    parts: tuple[Part, ...]


class Transcript(Row, frozen=True):
    """A session with every message that was not rewound."""

    session_id: str
    owner: Owner
    messages: tuple[WholeMessage, ...]
