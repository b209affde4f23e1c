"""What `config.toml` may hold. docs/configuration.md explains each key."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from pondpool.config.places import Places
from pondpool.config.serving import Log, Serve

Mode = Literal["builtin", "managed", "url"]
HarnessName = Literal["openclaw", "claude-code", "codex", "pi", "opencode"]
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the file."""


class Pond(Section, frozen=True):
    mode: Mode | None = None
    binary_path: Path | None = None
    sync_interval_minutes: Annotated[float, Meta(ge=1, le=1440)] = 5
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)


class Archive(Section, frozen=True):
    deleted: Literal["keep", "hide"] = "keep"
    extra_roots: dict[HarnessName, tuple[Path, ...]] = field(default_factory=dict)
    exclude_projects: tuple[str, ...] = ()
    min_free_mib: Annotated[int, Meta(ge=0)] = 256


class Redaction(Section, frozen=True):
    patterns: tuple[str, ...] = ()


class Pool(Section, frozen=True):
    readers: Annotated[int, Meta(ge=1, le=64)] = 2
    queue_limit: Count = 64
    call_timeout_seconds: Seconds = 30
    idle_seconds: Seconds = 60
    rss_limit_mib: Annotated[int, Meta(ge=64)] = 1024
    sql_memory_mib: Annotated[int, Meta(ge=16)] = 256


class Vector(Section, frozen=True):
    enabled: bool = False
    model: str | None = None
    """A hub name or a folder."""


class Compaction(Section, frozen=True):
    compression_threshold: Count = 4000
    keep_recent_messages: Count = 12
    entry_char_limit: Annotated[int, Meta(ge=40)] = 280
    summary_dir: Path | None = None
    debug: bool = False


class Atoms(Section, frozen=True):
    enabled: bool = False
    db_path: Path | None = None
    min_session_score: Annotated[float, Meta(ge=0, le=1)] = 0.7
    top_k: Annotated[int, Meta(ge=1, le=50)] = 5


class Settings(Section, frozen=True):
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


class Config(Settings, frozen=True, kw_only=True):
    """Settings, with the surroundings in which they were loaded."""

    places: Places
    environment: dict[str, str]
    """The few variables that workers may see: they locate harnesses, programs and pond."""
    listed_patterns: tuple[str, ...] = ()
    """The redaction patterns that the config file had when it was read."""
