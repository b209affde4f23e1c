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
# In a log of changes, messages with no time of their own go by that of the head.
_SNAPSHOT_LINKS = Links(("createdAt", "creationDate", "started", "create_time"), ("item",))
_LINKS = (_COMMON_LINKS, _SNAPSHOT_LINKS, *(harness.links for harness in ALL))

HARNESSES = {harness.name: harness for harness in ALL}
NAMES_IN_WORDS = f"{', '.join(harness.name for harness in ALL[:-1])} or {ALL[-1].name}"
ALIASES = {alias: harness.name for harness in ALL for alias in harness.aliases}
VARIABLES = frozenset(name for harness in ALL for name in harness.roots.variables)
SIDE_FILES = {harness.name: harness.side_files for harness in ALL if harness.side_files}
PROMPT_HISTORIES = {harness.name: harness.prompts for harness in ALL if harness.prompts}
CHATS = frozenset(harness.name for harness in ALL if harness.holds_chats)
SPLIT_WORDS = frozenset(harness.name for harness in ALL if harness.splits_words)
TOOL_KINDS = _COMMON_TOOLS | {name: kind for each in ALL for name, kind in each.tools.items()}
PATH_KEYS = ("file_path", "path", *(key for harness in ALL for key in harness.path_keys))
LINK_KEYS = frozenset(key for links in _LINKS for key in links.keys)
LINK_CONTAINERS = frozenset(key for links in _LINKS for key in links.containers)
HEADER_TYPES = tuple(links.header for links in _LINKS if links.header)
RECEIVERS = {
    each.resume.split()[0]: each.name for each in ALL if each.takes_hand_off and each.resume
}
"""The harnesses that a session can be handed to, by the name of their program."""


def resume_words(source_agent: str, session_id: str, project: str) -> list[str]:
    """Give the harness's own command to carry on with a session. Subagents have none."""
    harness = HARNESSES.get(source_agent)
    if harness is None or harness.resume is None:
        return []
    words = [word.format(id=session_id, key=project) for word in harness.resume.split()]
    if "{key}" in harness.resume:
        return words if project.count(":") > 1 else []  # or the key was lost
    return [] if session_id.startswith("-") else words


def resume_command(source_agent: str, session_id: str, project: str, cwd: str | None) -> str | None:
    """Spell that command for a shell. One that takes a session's key runs in any folder."""
    if not (words := resume_words(source_agent, session_id, project)):
        return None
    line = shlex.join(words)
    return f"cd {shlex.quote(cwd)} && {line}" if cwd and project not in words else line
