"""A whole session with its tool bodies, as the companions are handed it."""

from pondpool.contract.requests import Role
from pondpool.contract.rows import Part, Row
from pondpool.contract.scope import Owner


class WholeMessage(Row, frozen=True):
    message_id: str
    role: Role
    timestamp: int
    parts: tuple[Part, ...]


class Transcript(Row, frozen=True):
    session_id: str
    owner: Owner
    messages: tuple[WholeMessage, ...]
