"""The harnesses that pondpool knows, each in one light record.

Settings, help texts and service units derive from these records, and every command loads them.
So the code that reads a harness lies apart, in `pondpool/harnesses/<name>`, and is imported only
when that harness has history on this machine.
"""

import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from pondpool.files import home_folder, xdg_folder

Environment = Mapping[str, str]
ToolKind = Literal["read", "edit", "write", "patch", "shell"]


class Roots(Struct, frozen=True):
    """Where a harness keeps its history, whether or not the folders exist."""

    variables: tuple[str, ...]
    """The harness's own variables that move it. They are passed on to workers and units."""
    find: Callable[[Environment], list[Path]]


class Links(Struct, frozen=True):
    """What a forgotten record keeps, so that the records around it parse as before.

    A key named here is kept in the records of every harness, so it must never hold speech.
    """

    keys: tuple[str, ...] = ()
    containers: tuple[str, ...] = ()
    """The keys of objects that hold further links."""
    header: str | None = None
    """The `type` of a record that a restored file must start with."""


class HarnessInfo(Struct, frozen=True):
    """All that pondpool knows of a harness without importing its module."""

    name: str
    roots: Roots
    resume: str | None = None
    """The command that carries on with a session, given its `{id}` or its session `{key}`."""
    aliases: tuple[str, ...] = ()
    """Other names that users may give, such as pond's."""
    links: Links = field(default_factory=Links)
    tools: Mapping[str, ToolKind] = field(default_factory=dict)
    """Its tools that use files or run commands, in lower case, beyond the common ones."""
    path_keys: tuple[str, ...] = ()
    """The arguments in which those tools name a file, beyond the common ones."""


def named_folder(environment: Environment, variable: str) -> Path | None:
    value = environment.get(variable, "").strip()
    if value == "~" or value.startswith("~/"):
        return home_folder(environment) / value[2:]
    return Path(value).absolute() if value else None


def first_of(*places: str) -> Roots:
    """Take the first place that is set. Each is `$VARIABLE` or `~`, with any path below it."""
    split = [place.removeprefix("$").partition("/") for place in places]

    def find(environment: Environment) -> list[Path]:
        for start, _, below in split:
            top = home_folder(environment) if start == "~" else named_folder(environment, start)
            if top:
                return [top / below]
        return []

    return Roots(tuple(start for start, _, _ in split if start != "~"), find)


def openclaw_folder(environment: Environment) -> Path:
    """Find OpenClaw's state folder, as the host itself does."""
    if state := named_folder(environment, "OPENCLAW_STATE_DIR"):
        return state
    home = named_folder(environment, "OPENCLAW_HOME") or home_folder(environment)
    profile = environment.get("OPENCLAW_PROFILE", "").strip()
    if profile and profile.lower() != "default":
        return home / f".openclaw-{profile}"
    current, former = home / ".openclaw", home / ".clawdbot"
    return former if os.access(former, os.F_OK) and not os.access(current, os.F_OK) else current


def _claude_code_roots(environment: Environment) -> list[Path]:
    if chosen := named_folder(environment, "CLAUDE_CONFIG_DIR"):
        return [chosen]
    current = home_folder(environment) / ".claude"
    former = xdg_folder(environment, "CONFIG") / "claude"
    return [current, former] if os.access(former, os.F_OK) else [current]


def is_opencode_database(file: str) -> bool:
    return file == "opencode.db" or (file.startswith("opencode-") and file.endswith(".db"))


def _opencode_roots(environment: Environment) -> list[Path]:
    folder = xdg_folder(environment, "DATA") / "opencode"
    chosen = environment.get("OPENCODE_DB", "").strip()
    database = folder / chosen
    if chosen in ("", ":memory:") or (database.parent == folder and is_opencode_database(chosen)):
        return [folder]
    return [folder, database]


_ALL = (
    HarnessInfo(
        "openclaw",
        Roots(
            ("OPENCLAW_STATE_DIR", "OPENCLAW_HOME", "OPENCLAW_PROFILE", "OPENCLAW_CONFIG_PATH"),
            lambda environment: [openclaw_folder(environment)],
        ),
        resume="openclaw tui --session {key}",
        links=Links(("parentId", "targetId", "version", "seq"), header="session"),
        tools={"exec": "shell"},
    ),
    HarnessInfo(
        "claude-code",
        Roots(("CLAUDE_CONFIG_DIR",), _claude_code_roots),
        resume="claude --resume {id}",
        links=Links(
            ("uuid", "parentUuid", "logicalParentUuid", "isSidechain", "agentId", "subtype")
        ),
        tools={"multiedit": "edit", "notebookedit": "edit", "notebookread": "read"},
        path_keys=("notebook_path",),
    ),
    HarnessInfo(
        "codex",
        first_of("$CODEX_HOME", "~/.codex"),
        resume="codex resume {id}",
        aliases=("codex-cli",),
        links=Links(
            ("turn_id", "call_id", "forked_from_id", "ordinal"), ("payload",), "session_meta"
        ),
        tools={
            "view_image": "read",
            "exec": "shell",
            "exec_command": "shell",
            "shell_command": "shell",
            "local_shell": "shell",
            "container.exec": "shell",
        },
    ),
    HarnessInfo(
        "pi",
        first_of(
            "$PI_CODING_AGENT_SESSION_DIR", "$PI_CODING_AGENT_DIR/sessions", "~/.pi/agent/sessions"
        ),
        resume="pi --session {id}",
        aliases=("pi-coding-agent",),
        links=Links(("parentId", "targetId", "version"), header="session"),
    ),
    HarnessInfo(
        "opencode",
        Roots(("OPENCODE_DB",), _opencode_roots),
        resume="opencode --session {id}",
        links=Links(
            ("parent_id", "parentID", "directory", "created", "time_created", "table"),
            containers=("session", "data", "time"),
        ),
        tools={"patch": "patch"},
        path_keys=("filePath",),
    ),
)

_COMMON_TOOLS: dict[str, ToolKind] = {
    "read": "read",
    "read_file": "read",
    "edit": "edit",
    "edit_file": "edit",
    "write": "write",
    "write_file": "write",
    "apply_patch": "patch",
    "bash": "shell",
    "shell": "shell",
}
_COMMON_LINKS = Links(
    ("type", "kind", "role", "id", "sessionId", "timestamp", "cwd", "model"), ("message",)
)
_LINKS = (_COMMON_LINKS, *(harness.links for harness in _ALL))

HARNESSES = {harness.name: harness for harness in _ALL}
NAMES_IN_WORDS = f"{', '.join(harness.name for harness in _ALL[:-1])} or {_ALL[-1].name}"
ALIASES = {alias: harness.name for harness in _ALL for alias in harness.aliases}
VARIABLES = frozenset(name for harness in _ALL for name in harness.roots.variables)
TOOL_KINDS = _COMMON_TOOLS | {name: kind for each in _ALL for name, kind in each.tools.items()}
PATH_KEYS = ("file_path", "path", *(key for harness in _ALL for key in harness.path_keys))
LINK_KEYS = frozenset(key for links in _LINKS for key in links.keys)
LINK_CONTAINERS = frozenset(key for links in _LINKS for key in links.containers)
HEADER_TYPES = tuple(links.header for links in _LINKS if links.header)


def resume_command(source_agent: str, session_id: str, project: str, cwd: str | None) -> str | None:
    """Spell the harness's own command to carry on with a session. Subagents have none."""
    harness = HARNESSES.get(source_agent)
    if harness is None or harness.resume is None:
        return None
    words = [word.format(id=session_id, key=project) for word in harness.resume.split()]
    if "{key}" in harness.resume:
        return shlex.join(words) if project.count(":") > 1 else None  # or the key was lost
    if session_id.startswith("-"):
        return None
    return f"cd {shlex.quote(cwd)} && {shlex.join(words)}" if cwd else shlex.join(words)
