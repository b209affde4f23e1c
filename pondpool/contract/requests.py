"""Checked requests, as a backend gets them. Times are milliseconds since the epoch."""

from typing import Literal

from msgspec import Struct

from pondpool.contract.errors import RecallError

Role = Literal["user", "assistant", "tool", "system"]


class SearchRequest(Struct, frozen=True, tag="pond_search", omit_defaults=True):
    query: str = ""
    """Empty: list the sessions that pass the filters, newest first."""
    mode: Literal["fts", "vector", "hybrid"] = "fts"
    sort_by: Literal["relevance", "recency"] = "relevance"
    limit: int = 10
    """Counts sessions, not hits."""
    project: str | None = None
    session_id: str | None = None
    source_agent: str | None = None
    since: int | None = None
    until: int | None = None
    """Exclusive."""
    role: Role | None = None
    tool: str | None = None
    file: str | None = None
    sender: str | None = None
    repo: str | None = None

    # Known from the connection, never from arguments.
    asking_session: str | None = None
    asking_key: str | None = None
    """The caller's own session, whose current turn must not answer its own question."""
    asking_folder: str | None = None
    """Where a plain MCP client works: sessions of that repo rank first."""

    @property
    def needs_vectors(self) -> bool:
        return self.mode != "fts" and bool(self.query)


class SessionRequest(Struct, frozen=True, tag="pond_get_session", omit_defaults=True):
    id: str
    limit: int = 20
    from_end: bool = False
    after_message_id: str | None = None
    before_message_id: str | None = None
    at: int | None = None
    outline: bool = False


class MessageRequest(Struct, frozen=True, tag="pond_get_message", omit_defaults=True):
    id: str
    session_id: str | None = None
    context_before: int = 3
    context_after: int = 3
    offset: int = 0


class SqlRequest(Struct, frozen=True, tag="pond_sql", omit_defaults=True):
    query: str
    format: Literal["text", "ndjson", "parquet"] = "text"
    timeout_seconds: int = 30
    max_rows: int | None = 100
    """None only for the operator's shell, which takes every row and every cell whole."""
    may_export: bool = False
    """Whether a backend may write the result to a file: for the operator alone."""

    def timed_out(self) -> RecallError:
        return RecallError(
            "timeout",
            f"the query exceeded the {self.timeout_seconds}s limit; "
            "narrow it, or raise timeout_seconds",
        )


Request = SearchRequest | SessionRequest | MessageRequest | SqlRequest
