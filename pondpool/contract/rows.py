"""What a backend answers. All text is already redacted whole; times are epoch milliseconds."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Struct

from pondpool.contract.scope import Owner

Role = Literal["user", "assistant", "tool", "system"]

PartKind = Literal["text", "injected", "summary", "reasoning", "tool_call", "tool_result", "file"]
"""`text` is what a person or an agent said. `injected` is a harness's wrapping: never ranked."""

UNMASKED = "unmasked"
Id = Annotated[str, UNMASKED]
"""A name that a later call takes back, so redaction leaves it alone. All other text is masked."""

Cell = str | int | float | bool | None


class Row(Struct, frozen=True, omit_defaults=True, gc=False):
    """Plain data that crosses a worker's pipe."""


class Noted(Row, frozen=True, kw_only=True):
    """What every answer has in common."""

    notes: tuple[str, ...] = ()
    """Sentences for the reader: a corrected spelling, an import under way."""


class Part(Row, frozen=True):
    """One piece of a message: speech, reasoning, a tool call or its result, or a file."""

    kind: PartKind
    text: str
    """For a tool call, its arguments as JSON (or its free-form input); for a file, its name."""
    tool_name: str | None = None
    call_id: Id | None = None
    is_failure: bool = False


def speech(parts: Iterable[Part]) -> str:
    return "\n".join(part.text for part in parts if part.kind == "text")


class Session(Row, frozen=True):
    """What is known of a session without reading its messages."""

    session_id: Id
    source_agent: str
    project: str
    title: str | None = None
    """The harness's title, else the first real prompt."""
    repo: str | None = None
    branch: str | None = None
    cwd: str | None = None
    started: int | None = None
    ended: int | None = None
    messages: int = 0
    """How many hold speech: those that search counts and that session pages show."""


class Hit(Row, frozen=True):
    """A message that matched a search."""

    message_id: Id
    role: Role
    timestamp: int
    score: float
    """Relative to the answer's best, which has 1."""
    snippet: str
    chars_before: int = 0
    chars_after: int = 0
    sender: str | None = None
    labels: tuple[str, ...] = ()
    """Short remarks, such as `exec output`, `rewound` or `plan rejected`."""


class HitGroup(Row, frozen=True):
    """The hits of one session."""

    session: Session
    hits: tuple[Hit, ...]
    """Best first; when sorted by recency, newest first."""
    matched: int
    stretch: int | None = None
    """Which stretch between resets, from 1, in a session that has several."""


class SearchAnswer(Noted, frozen=True, tag="search"):
    """The hits of a search, grouped by session."""

    groups: tuple[HitGroup, ...]
    matched: int
    searchable: int
    """How many messages the scope and the filters left to search."""
    terms: tuple[str, ...] = ()
    """The words of the snippets that matched, for highlighting."""


class SessionList(Noted, frozen=True, tag="sessions"):
    """The sessions that pass the filters, newest first."""

    sessions: tuple[Session, ...]
    total: int
    file_actions: tuple[str, ...] = ()
    """With a `file` filter: what each session did to it, such as `edit, read`."""


class Turn(Row, frozen=True):
    """A message as a transcript shows it: its speech, and a line for each tool call or file."""

    message_id: Id
    role: Role
    timestamp: int
    text: str
    chars_after: int = 0
    """How much of a very long text the backend left out."""
    summaries: tuple[Part, ...] = ()
    """Tool calls (without their arguments) and files."""
    sender: str | None = None
    labels: tuple[str, ...] = ()


class SessionPage(Noted, frozen=True, tag="session"):
    """Consecutive messages of a session, and how many lie on each side."""

    session: Session
    turns: tuple[Turn, ...]
    earlier: int
    later: int
    backwards: bool = False
    """The page was asked for by its end, so a cut takes from its start."""
    anchor: Id | None = None
    """Set when the id named a message, at which the page then starts."""
    subagents: tuple[Session, ...] = ()


class MessageView(Noted, frozen=True, tag="message"):
    """One message with its parts, among its neighbours."""

    session: Session
    target: Turn
    """Its `text` is the speech among `parts`, and `chars_after` counts what follows them."""
    parts: tuple[Part, ...]
    """The message from `offset` on. Of a long one, the first and the last may be cut."""
    offset: int = 0
    before: tuple[Turn, ...] = ()
    after: tuple[Turn, ...] = ()


class Table(Noted, frozen=True, tag="table"):
    """The result of a query."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    total: int
    elapsed_ms: int
    uncounted: bool = False
    """Counting stopped early: there are more rows than `total`."""


class Relayed(Noted, frozen=True, tag="relayed"):
    """An answer that a backend gives as finished text, such as pond's SQL table or advice."""

    text: str
    resource_uri: Id | None = None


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


Answer = SearchAnswer | SessionList | SessionPage | MessageView | Table | Relayed
