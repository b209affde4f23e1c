"""What a harness's records mean, in terms common to all harnesses. Text here is still raw."""

from typing import Literal

from msgspec import Struct

from pondpool.contract.rows import Part, Role
from pondpool.contract.scope import Sender

REVIEW = "codex/guardian"
"""The source of a session in which a model judges another's action, from a copy of its history."""
OBSERVER = "claude-code/observer"
"""The source of a session in which a plugin's model takes notes on another as it runs."""


class Facts(Struct, frozen=True, omit_defaults=True):
    """What is known of a session. None means unknown, and never replaces a known value."""

    source_agent: str | None = None
    project: str | None = None
    agent_id: str | None = None
    parent_key: str | None = None
    parent_session_id: str | None = None
    parent_message_id: str | None = None
    created_at: int | None = None
    title: str | None = None
    cwd: str | None = None
    repo: str | None = None
    branch: str | None = None
    """It holds for the messages that follow, until another is named."""
    deleted: bool | None = None
    options: dict[str, object] | None = None
    chat: bool | None = None
    """It holds personal talk, which coding agents do not reach unless they are told to."""
    handed_from: str | None = None
    """The session, of any harness, that this one began as a copy of."""
    is_dashed: bool | None = None
    """Its project is a folder that is known only with dashes for all but its letters and digits."""


class Usage(Struct, frozen=True):
    """One model response. `input` leaves out both cache figures; `output` includes reasoning."""

    response: str
    """The same in every copy of this response, in any session: the last report counts, once."""
    model: str | None
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float | None = None
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""


class FileUse(Struct, frozen=True):
    """A file that a tool call read or changed."""

    path: str
    action: Literal["read", "edit", "write", "delete"]


class Speaker(Struct, frozen=True):
    """Whose a user's message is, in a harness that several people write to."""

    sender: Sender | None
    """None for the operator, and for anyone whom the host did not identify."""
    in_group: bool = False


class Message(Struct, frozen=True):
    """One message of a session, with what it cost and the files that it used."""

    message_id: str
    """The same on every parse. A later message with this id replaces this one, in its place."""
    role: Role
    timestamp: int
    parts: tuple[Part, ...]
    sender: str | None = None
    model: str | None = None
    usage: Usage | None = None
    files: tuple[FileUse, ...] = ()
    fingerprint: str | None = None
    """The same in a fork's copy of this message, and in no other message."""
    copied_from: str | None = None
    """The original's fingerprint, where a fork has given its copy a new one."""
    speaker: Speaker | None = None
    is_relayed: bool = False
    """It repeats what another session's agent said, and so is erased with that."""


class Spend(Struct, frozen=True):
    """Usage that a harness reports apart from its message: it belongs to the latest response."""

    usage: Usage


class Total(Struct, frozen=True):
    """All that one model has used since a count began, in a session and its subagents.

    A fork carries its parent's count on. What no response accounts for goes to `message_id`.
    """

    message_id: str
    since: int
    timestamp: int
    usage: Usage
    """Its `response` is the harness's label for this line of the count."""


class Verdict(Struct, frozen=True):
    """The user's answer to the plan in an earlier message."""

    message_id: str
    approved: bool


class Rewind(Struct, frozen=True):
    """The user abandoned a run of messages or, with `rewound` false, came back to it."""

    first: str
    until: str | None = None
    """The message after the run, which is already known. None: the run reaches the latest."""
    rewound: bool = True


class Place(Struct, frozen=True):
    """The next message starts a turn at this place in a log that may span several streams."""

    ordinal: int


class Cut(Struct, frozen=True):
    """This stream carries the log on from an earlier `Place`, abandoning the turns after it."""

    ordinal: int


class Unused(Struct, frozen=True):
    """A call in an earlier message failed or was rejected, so it did not use these files."""

    message_id: str
    files: tuple[FileUse, ...]


class Reset(Struct, frozen=True):
    """The conversation starts afresh under the same session id: a new stretch."""


class Repeat(Struct, frozen=True):
    """This record repeats messages, in pieces or in other words. It goes when any is forgotten."""


Event = Facts | Message | Spend | Total | Verdict | Rewind | Place | Cut | Unused | Reset | Repeat
