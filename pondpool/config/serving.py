"""Settings of the long-running service."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Name = Annotated[str, Meta(min_length=1)]
TokenName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")]


class Token(Struct, frozen=True, forbid_unknown_fields=True):
    """A further bearer token, and what it may reach."""

    file: Path | None = None
    """Holds the secret. Without it, one is generated in the state folder."""
    agent: Name | None = None
    project: Name | None = None
    sources: Annotated[tuple[Name, ...], Meta(min_length=1)] | None = None
    metrics_only: bool = False


class Serve(Struct, frozen=True, forbid_unknown_fields=True):
    host: Name = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 9798
    allowed_hosts: tuple[Name, ...] = ()
    """The names under which a proxy or the network knows this service."""
    max_connections: Annotated[int, Meta(ge=1)] = 128
    max_body_bytes: Annotated[int, Meta(ge=1024)] = 1 << 20
    request_timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 10
    tokens: dict[TokenName, Token] = field(default_factory=dict)


class Log(Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"
