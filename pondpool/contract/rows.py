"""What a backend answers. All text is already redacted whole; times are epoch milliseconds."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Struct

from pondpool.contract.scope import Owner

Role = Literal["user", "assistant", "tool", "system"]

PartKind = Literal["text", "injected", "summary", "reasoning", "tool_call", "tool_result", "file"]
"""`text` is what a person or an agent said. `injected` is a harness's wrapping: never ranked."""

Outcome = Literal["ok", "failed", "refused", "no result"]
"""How a tool call went. `refused` is the user's or a policy's no."""

ToolDetail = Literal["summary", "calls", "none"]
AsideKind = Literal["prompt", "reasoning", "changed", "passed"]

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


SHELL_ESCAPE = Part("injected", "!")
"""Goes before a command that the user ran, and that asks nothing of the agent."""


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
    machine: str | None = None
    """Where it came from, if that is another machine."""
    gone: bool = False
    """Its harness does not have it on this machine, and cannot resume it until it is restored."""


class Edit(Row, frozen=True):
    """What a call did to one file, in lines."""

    path: str
    added: int
    removed: int
    diff: str = ""
    """Hunks that each start with `@@`. Only a person's front gets them."""


class Call(Row, frozen=True):
    """A tool call, and how it went."""

    message_id: Id
    tool: str
    subject: str
    """Its command exactly as it was run, or else its path, its pattern or the like."""
    outcome: Outcome
    is_command: bool = False
    chars_after: int = 0
    """How much of a very long subject was left out."""
    call_id: Id | None = None
    result_id: Id | None = None
    """The message that holds its result."""
    error: str = ""
    """The line of its output that says why it failed."""
    edits: tuple[Edit, ...] = ()
    """Given with `tools=calls`."""
    output: str = ""
    """The start of `output_chars` characters. Only a person's front gets it, with `tools=calls`."""
    output_chars: int = 0


class Aside(Row, frozen=True):
    """Another message that explains a hit: what led to an edit, or what got past a failure."""

    kind: AsideKind
    message_id: Id
    text: str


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
    asides: tuple[Aside, ...] = ()


class HitGroup(Row, frozen=True):
    """The hits of one session."""

    session: Session
    hits: tuple[Hit, ...]
    """Best first; when sorted by recency, newest first."""
    matched: int
    stretch: int | None = None
    """Which stretch between resets, from 1, in a session that has several."""
    searchable: int | None = None
    """How many of its messages were searched, where that is more than the spoken ones."""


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
    calls: tuple[Call, ...] = ()
    """Those from this message up to the next turn. They repeat any in `summaries`."""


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
    lead: tuple[Call, ...] = ()
    """The calls before the first turn, where no turn above the page shows them."""
    tools: ToolDetail = "none"


class Quote(Row, frozen=True):
    """The start or the gist of a message, on one line."""

    message_id: Id
    text: str


class ChangedFile(Row, frozen=True):
    """A file, with the last message that changed it. Its path is from the session's folder."""

    message_id: Id
    path: str
    edits: int


class Commit(Row, frozen=True):
    """A commit that a session made, with the message in which git reported it."""

    message_id: Id
    sha: Id
    branch: str | None
    subject: str


class Brief(Noted, frozen=True, tag="brief"):
    """Where a session's work stood at its end or, in a report, at the end of one `day`."""

    session: Session
    started: int | None = None
    ended: int | None = None
    day: str | None = None
    branch: str | None = None
    prompts: int = 0
    goal: Quote | None = None
    rules: tuple[Quote, ...] = ()
    """The user's latest rules and corrections. A report has neither these nor `latest`."""
    latest: Quote | None = None
    """The last prompt, unless that is the goal."""
    files: tuple[ChangedFile, ...] = ()
    commits: tuple[Commit, ...] = ()
    check: Call | None = None
    """The last test, build or lint."""
    errors: tuple[Call, ...] = ()
    """Other recent failures that nothing got past, newest first."""
    answer: Quote | None = None


class Report(Noted, frozen=True, tag="report"):
    """A brief for each day of each session that passes the filters, newest first."""

    briefs: tuple[Brief, ...]
    sessions_left_out: int = 0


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


class Spent(Row, frozen=True):
    """The tokens and the cost of some responses. Each is recorded, estimated or unpriced."""

    key: str
    responses: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    """As harnesses recorded it."""
    estimated_cost_usd: float | None
    unpriced_tokens: int
    session: Session | None = None
    """Set where the row stands for one."""

    @property
    def tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + self.output_tokens + cached

    @property
    def dollars(self) -> float:
        return (self.cost_usd or 0) + (self.estimated_cost_usd or 0)


class Usage(Noted, frozen=True, tag="usage"):
    """Sums for each day, project or the like: in order of time, or else the costliest first."""

    by: str
    rows: tuple[Spent, ...]
    total: Spent
    """It includes the rows that were left out."""
    rows_left_out: int = 0
    unpriced_models: tuple[str, ...] = ()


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


Answer = SearchAnswer | SessionList | Report | SessionPage | Brief | MessageView | Table | Relayed
