"""What `config.toml` may hold. docs/configuration.md explains each key."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from pondpool.config.places import Places
from pondpool.registry import HARNESSES, NAMES_IN_WORDS

Mode = Literal["builtin", "managed", "url"]
Name = Annotated[str, Meta(min_length=1)]
TokenName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")]
Count = Annotated[int, Meta(ge=1)]
Dollars = Annotated[float, Meta(ge=0, le=1e6)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the file."""


class Pond(Section, frozen=True):
    """Which backend answers, and how to run or reach a pond."""

    mode: Mode | None = None
    binary_path: Path | None = None
    start_timeout_seconds: Seconds = 10
    sync_interval_minutes: Annotated[float, Meta(ge=1, le=1440)] = 5
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)


class Archive(Section, frozen=True):
    """What the archive takes in, and what it shows."""

    deleted: Literal["keep", "hide"] = "keep"
    extra_roots: dict[str, tuple[Path, ...]] = field(default_factory=dict)
    exclude_projects: tuple[str, ...] = ()
    min_free_mib: Annotated[int, Meta(ge=0)] = 256

    def __post_init__(self) -> None:
        if unknown := sorted(self.extra_roots.keys() - HARNESSES.keys()):
            raise ValueError(f"extra_roots has {unknown[0]!r}, which is not {NAMES_IN_WORDS}")


class Redaction(Section, frozen=True):
    """What is masked beyond the built-in rules."""

    patterns: tuple[str, ...] = ()


class Pool(Section, frozen=True):
    """How many workers run, and within which limits."""

    readers: Annotated[int, Meta(ge=1, le=64)] = 2
    queue_limit: Count = 64
    call_timeout_seconds: Seconds = 30
    idle_seconds: Seconds = 60
    rss_limit_mib: Annotated[int, Meta(ge=64)] = 1024
    sql_memory_mib: Annotated[int, Meta(ge=16)] = 256


class Vector(Section, frozen=True):
    """Whether to search by meaning too, and with which model."""

    enabled: bool = False
    model: str | None = None
    """A hub name or a folder."""


class Compaction(Section, frozen=True):
    """When and how OpenClaw's long conversations are summarised."""

    compression_threshold: Count = 4000
    keep_recent_messages: Count = 12
    entry_char_limit: Annotated[int, Meta(ge=40)] = 280
    summary_dir: Path | None = None
    debug: bool = False


class Atoms(Section, frozen=True):
    """Whether short lessons are mined from sessions, and where they are kept."""

    enabled: bool = False
    db_path: Path | None = None
    min_session_score: Annotated[float, Meta(ge=0, le=1)] = 0.7
    top_k: Annotated[int, Meta(ge=1, le=50)] = 5


class Price(Section, frozen=True):
    """What a million tokens of one model cost, in US dollars."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None


class Token(Section, frozen=True):
    """A further bearer token, and what it may reach."""

    file: Path | None = None
    """Holds the secret. Without it, one is generated in the state folder."""
    agent: Name | None = None
    project: Name | None = None
    sources: Annotated[tuple[Name, ...], Meta(min_length=1)] | None = None
    metrics_only: bool = False


class Serve(Section, frozen=True):
    """Where `pondpool serve` listens, and whom it lets in."""

    host: Name = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 9798
    allowed_hosts: tuple[Name, ...] = ()
    """The names under which a proxy or the network knows this service."""
    max_connections: Annotated[int, Meta(ge=1)] = 128
    max_body_bytes: Annotated[int, Meta(ge=1024)] = 1 << 20
    request_timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 10
    tokens: dict[TokenName, Token] = field(default_factory=dict)


class Log(Section, frozen=True):
    """How the service writes its log."""

    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"


class Settings(Section, frozen=True):
    """The whole file."""

    sources: tuple[str, ...] = ("*",)
    """The harnesses to archive."""
    group_sessions: Literal["clamp", "inherit"] = "clamp"
    shared_direct_chats: Literal["clamp", "inherit"] = "clamp"
    command: str | None = None
    """The `pondpool` that hosts start."""
    metrics_port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    pond: Pond = field(default_factory=Pond)
    archive: Archive = field(default_factory=Archive)
    redaction: Redaction = field(default_factory=Redaction)
    pool: Pool = field(default_factory=Pool)
    vector: Vector = field(default_factory=Vector)
    serve: Serve = field(default_factory=Serve)
    log: Log = field(default_factory=Log)
    compaction: Compaction = field(default_factory=Compaction)
    atoms: Atoms = field(default_factory=Atoms)
    prices: dict[Name, Price] = field(default_factory=dict)


class Config(Settings, frozen=True, kw_only=True):
    """Settings, with the surroundings in which they were loaded."""

    places: Places
    environment: dict[str, str]
    """The few variables that workers may see: they locate harnesses, programs and pond."""
    cloud: dict[str, str] = field(default_factory=dict)
    """Credentials that a pond may need for its store. No other process gets them."""
    listed_patterns: tuple[str, ...] = ()
    """The redaction patterns that the config file had when it was read."""
