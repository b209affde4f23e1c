"""Which files a tool call reads or changes."""

import ntpath
import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from pondpool.harnesses.events import FileUse
from pondpool.harnesses.values import mapping, name, sequence, string
from pondpool.registry import PATH_KEYS, TOOL_KINDS

Action = Literal["read", "edit", "write", "delete"]

_PATCH_KEYS = ("command", "cmd", "input", "patch", "patchText", "code")
_PATCH_ACTIONS: dict[str, Action] = {
    "Add File": "write",
    "Update File": "edit",
    "Delete File": "delete",
    "Move to": "write",
}
_PATCH_LINE = r"(?m)^[ \t]?\*\*\* (Add File|Update File|Delete File|Move to): (.+)"
_LEADING_CD = r"""(?m)^cd ["']?([^\n"'&;]+?)["']? ?&& ?apply_?patch"""


def file_uses(tool: str, arguments: object, cwd: str | None) -> tuple[FileUse, ...]:
    match kind := TOOL_KINDS.get(tool.lower()):
        case "read" | "edit" | "write":
            for key in PATH_KEYS:
                if path := name(mapping(arguments).get(key)):
                    return (FileUse(_absolute(path, cwd), kind),)
        case "patch" | "shell":
            return tuple(dict.fromkeys(_patched(arguments, cwd, in_shell=kind == "shell")))
    return ()


def _patched(arguments: object, cwd: str | None, *, in_shell: bool) -> Iterator[FileUse]:
    fields = mapping(arguments)
    given = next((fields[key] for key in _PATCH_KEYS if key in fields), arguments)
    script = string(given) or "\n".join(map(string, sequence(given)))
    if "*** Begin Patch" not in script:
        return
    if in_shell and "apply_patch" not in script and "applypatch" not in script:
        return  # a patch that is only printed, or searched for
    if "*** Begin Patch\\n" in script:  # inside a string literal of the script
        script = script.replace("\\\\", "\0").replace("\\n", "\n").replace("\0", "\\")
    if folder := name(fields.get("workdir")):
        cwd = _absolute(folder, cwd)
    if moved := re.search(_LEADING_CD, script):
        cwd = _absolute(moved[1], cwd)
    yield from _patch_lines(script, cwd)


def _patch_lines(patch: str, cwd: str | None) -> list[FileUse]:
    uses: list[FileUse] = []
    for verb, written in re.findall(_PATCH_LINE, patch):
        if path := name(written.strip()):
            if verb == "Move to" and uses:
                uses[-1] = FileUse(uses[-1].path, "delete")
            uses.append(FileUse(_absolute(path, cwd), _PATCH_ACTIONS[verb]))
    return uses


def _absolute(path: str, cwd: str | None) -> str:
    """Resolve by the rules of the machine that wrote the record, which may not be this one."""
    if path.startswith("~"):
        return path
    on_windows = path[1:3] in (":\\", ":/") or (cwd or "").startswith(":", 1)
    rules = ntpath if on_windows else posixpath
    return str(rules.normpath(path if path.startswith("/") else rules.join(cwd or "", path)))
