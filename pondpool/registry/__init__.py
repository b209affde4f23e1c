"""The harnesses that pondpool knows, each in one light record.

Settings, help texts and service units derive from these records, and every command loads them.
So the code that reads a harness lies apart, in `pondpool/harnesses/<name>`, and is imported only
when that harness has history on this machine.
"""

import shlex

from pondpool.registry.records import ALL, Links, ToolKind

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
_LINKS = (_COMMON_LINKS, *(harness.links for harness in ALL))

HARNESSES = {harness.name: harness for harness in ALL}
NAMES_IN_WORDS = f"{', '.join(harness.name for harness in ALL[:-1])} or {ALL[-1].name}"
ALIASES = {alias: harness.name for harness in ALL for alias in harness.aliases}
VARIABLES = frozenset(name for harness in ALL for name in harness.roots.variables)
SIDE_FILES = {harness.name: harness.side_files for harness in ALL if harness.side_files}
PROMPT_HISTORIES = {harness.name: harness.prompts for harness in ALL if harness.prompts}
TOOL_KINDS = _COMMON_TOOLS | {name: kind for each in ALL for name, kind in each.tools.items()}
PATH_KEYS = ("file_path", "path", *(key for harness in ALL for key in harness.path_keys))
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
