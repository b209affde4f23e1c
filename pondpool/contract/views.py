"""The operations behind a person's pages and exports. Only the built-in engine has them."""

from typing import Annotated, Literal, TypeVar

from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Origin, Parameter, Tool, Values
from pondpool.contract.rows import Brief, Call, Id, Noted, Part, Role, Row, Session, Spent

A_co = TypeVar("A_co", covariant=True)

Series = Literal["model", "project", "source"]


class View(Tool[A_co], frozen=True):
    """A read that sees whole sessions only, and never a guest's share of one."""


class Tally(Row, frozen=True):
    """How many sessions have something in common, and when the last of them ended."""

    name: str
    sessions: int
    ended: int
    is_repo: bool = False


class Overview(Noted, frozen=True):
    """What the archive holds. Each tally has the latest first."""

    sessions: int
    projects: tuple[Tally, ...]
    sources: tuple[Tally, ...]
    branches: tuple[Tally, ...]
    days: tuple[tuple[Id, int], ...] = ()
    """Each local day on which sessions were active, with their number."""
    recent: tuple[Brief, ...] = ()


class OverviewRequest(View[Overview], frozen=True):
    """Count the sessions in scope."""

    name = "overview"

    recent: int = 0
    """How many of the latest sessions to give briefs of."""
    with_days: bool = False


class Entry(Row, frozen=True):
    """A message as a person reads it. A tool's result stands with its call."""

    message_id: Id
    role: Role
    timestamp: int
    parts: tuple[Part, ...]
    """A tool call's text has the arguments that its `Call` does not show."""
    calls: tuple[Call, ...] = ()
    """One for each part that is a tool call, unless the backend cannot tell how calls went."""
    sender: str | None = None
    model: str | None = None
    labels: tuple[str, ...] = ()
    is_cut: bool = False


class Passage(Noted, frozen=True):
    """Consecutive messages of a session, with their reasoning and their tool work."""

    session: Session
    entries: tuple[Entry, ...]
    first: Id | None = None
    last: Id | None = None
    """The messages at its ends, which need not have entries."""
    has_earlier: bool = False
    has_later: bool = False
    focus: Id | None = None
    """The whole id of the message that was asked for."""
    qualified_id: Id | None = None
    """What names the session, where another has the same id."""
    parent: Session | None = None
    subagents: tuple[Session, ...] = ()
    forks: tuple[Session, ...] = ()


class PassageRequest(View[Passage], frozen=True):
    """Read from a session's start, from its end, or beside one of its messages."""

    name = "passage"

    id: str
    """A session, or a message to read around."""
    message_id: str | None = None
    side: Literal["start", "end", "around", "from", "after", "before"] = "start"
    limit: int = 60
    uncut: bool = False


class FileSession(Row, frozen=True):
    """The last calls with which one session changed a file."""

    session: Session
    calls: tuple[Call, ...]
    messages: int
    """How many of its messages changed the file."""


class FileHistory(Noted, frozen=True):
    """The sessions that changed a file, newest first."""

    sessions: tuple[FileSession, ...]
    total: int


class FileRequest(View[FileHistory], frozen=True):
    """Find the edits to a file, or below a folder, that is named by any whole parts of its path."""

    name = "file"

    path: Annotated[str, Parameter("A file's name or path.")]
    project: Annotated[str | None, Parameter("Exactly as a `Tally` names it.")] = None
    offset: int = 0
    limit: int = 6


class Spending(Noted, frozen=True):
    """Tokens and cost between two local days. Each list has the costliest first."""

    first_day: Id
    last_day: Id
    total: Spent
    step_days: int
    """One day or, where those would be too many, some whole weeks."""
    steps: tuple[tuple[int, Spent], ...]
    """Each step's number, with the share of one model, project or source, as was asked."""
    models: tuple[Spent, ...]
    projects: tuple[Spent, ...]
    sources: tuple[Spent, ...]
    sessions: tuple[Spent, ...]
    sessions_left_out: int = 0


class SpendingRequest(View[Spending], frozen=True):
    """Sum tokens and cost in every way at once. Filters name their values exactly."""

    name = "spending"
    worker = "sql"  # as for `usage`

    by: Annotated[Series, Parameter("What each step is split by.")] = "model"
    from_date: Annotated[str | None, Parameter("The first day.", time="start")] = None
    to_date: Annotated[str | None, Parameter("The last day.", time="end")] = None
    span: Annotated[
        Literal["7", "30", "90", "365", "all"],
        Parameter("Without a first day: how many days, up to the last that has a session."),
    ] = "30"
    model: Annotated[str | None, Parameter("Only this model.")] = None
    project: Annotated[str | None, Parameter("Only this repository or project.")] = None
    source: Annotated[str | None, Parameter("Only this harness.")] = None
    session_id: Annotated[str | None, Parameter("Only this session.")] = None

    @classmethod
    def complete(cls, values: Values, origin: Origin) -> None:
        if values.get("from_date", "") > values.get("to_date", "~"):
            raise RecallError("invalid", "from_date is after to_date; swap them")


VIEWS = (OverviewRequest, PassageRequest, FileRequest, SpendingRequest)
