"""Who is asking, whose a session is, and what the one may see of the other."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

ANSWER_BYTES = 32_768
"""The most that any agent gets in one answer."""

CALLER_META = "pondpool/caller"
RELAY_META = "pondpool/relay"
"""In a call's `_meta` this holds a `Relay`, and in its result's the answer's rows."""


class AgentToAgent(Struct, frozen=True, forbid_unknown_fields=True):
    """The host's rule on which agents may see each other's sessions."""

    enabled: bool = False
    allow: tuple[str, ...] = ()


class Caller(Struct, frozen=True, forbid_unknown_fields=True):
    """An agent behind a gateway, with the host's settings at the time of the call."""

    session_key: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    sandboxed: bool = False
    sandbox_visibility: Literal["spawned", "all"] = "spawned"
    visibility: Literal["self", "tree", "agent", "all"] = "tree"
    agent_to_agent: AgentToAgent = field(default_factory=AgentToAgent)
    sources: tuple[str, ...] = ("openclaw",)
    group_sessions: Literal["clamp", "inherit"] = "clamp"
    answer_bytes: Annotated[int, Meta(ge=8192, le=ANSWER_BYTES)] = ANSWER_BYTES
    """For a host that would cut a longer answer, and its paging line with it."""
    sender_id: str | None = None
    """Who wrote the message that the agent is answering."""
    channel: str | None = None
    shared_direct_chats: Literal["clamp", "inherit"] = "clamp"


class Sender(Struct, frozen=True):
    """A person, as one messaging channel knows them."""

    id: str
    channel: str = ""
    """Empty where the host did not record it."""


class Guest(Struct, frozen=True):
    """A caller in a direct chat whose key other people may write under too."""

    agent: str
    key: str
    sender: Sender
    session_id: str | None


class Share(Struct, frozen=True):
    """What is one guest's own, once its key has turned out to be shared."""

    session_ids: frozenset[str] = frozenset()
    stretches: frozenset[tuple[str, int]] = frozenset()
    """By session id and number, where a session also holds others' chats across a reset."""


class Owner(Struct, frozen=True):
    """All that a scope decision needs to know of a session."""

    source_agent: str
    project: str
    """OpenClaw's session key; for other harnesses, the working directory."""
    agent_id: str | None = None
    parent_key: str | None = None
    repo: str | None = None
    chat: bool | None = None
    """Whether it holds talk from a messaging channel. None: the store cannot tell."""


class SessionSet(Struct, frozen=True):
    """The OpenClaw sessions around a caller. To match any one field is to be inside."""

    agent: str
    key: str | None = None
    spawned_by: tuple[str, ...] = ()
    whole_agent: bool = False
    other_agents: tuple[str, ...] = ()
    """Patterns, by the host's rules."""


class Condition(Struct, frozen=True, forbid_unknown_fields=True):
    """One condition on owners: every field that is set must hold."""

    sources: tuple[str, ...] = ("*",)
    sessions: SessionSet | None = None
    direct_chats: bool = True
    chats: bool = True
    share: Share | None = None
    agent: str | None = None
    project: str | None = None
    repo: str | None = None


class Scope(Struct, frozen=True):
    """The sessions that meet every condition. Hashable, so that backends can cache by it."""

    conditions: tuple[Condition, ...] = ()
    sql: bool = True
    label: str = "everything"
    """How an empty answer names this scope."""


class Relay(Struct, frozen=True, forbid_unknown_fields=True):
    """What one pondpool adds to a call to another. It never widens what the connection may see."""

    scope: Scope
    may_export: bool = False
    all_rows: bool = False
    asking_session: str | None = None
    asking_key: str | None = None


EVERYTHING = Scope()
NO_CHATS = Scope((Condition(chats=False),), label="no chats, which `pondpool mcp --chats` adds")
