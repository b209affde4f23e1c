"""Read a tool call's arguments, whichever harness named them."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from pondpool.registry import PATH_KEYS

Arguments = Mapping[str, Any]

_PATH_KEYS = (*PATH_KEYS, "file")
_TELLING_KEYS = ("query", "url", "pattern", "description", "task", "message", "subject", "skill")
_PATCH_KEYS = ("input", "patch", "patchText", "code")
_OLD_AND_NEW = (
    ("old_string", "new_string"),
    ("oldText", "newText"),
    ("oldString", "newString"),
    ("old_source", "new_source"),
    ("old_str", "new_str"),
    ("old_text", "new_text"),
    ("TargetContent", "ReplacementContent"),
)
_CONTENT_KEYS = ("content", "contents", "file_text", "CodeContent", "code_edit", "code", "diff")
_EDITOR = re.compile(r"edit|write|patch|create|delete|replace|insert|diff$", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^ ?\*\*\* (?:Add|Update|Delete) File: (.+)\n?", re.MULTILINE)
_SCRIPTED = re.compile(r'tools\.exec_command\(\{\s*"?cmd"?: ?("(?:[^"\\]|\\.)*+")')
_HUNK_START = re.compile(r"^@@.*\n", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"<<-? ?(['\"]?)(\w+)\1[^\n]*\n")
_WRITTEN_TO = re.compile(r"""\b(?:cat\b[^|;&>]{0,80}>>? ?|tee (?:-a )?)["']?([^\s"'<>|;&]+)""")


class Change(Struct, frozen=True, gc=False):
    """A piece of a file before and after a call. What a whole new file replaced is not known."""

    path: str
    old: str
    new: str


def decoded(given: object) -> Arguments:
    """Arguments by name. Free-form input, such as a patch, is named `input`."""
    if isinstance(given, str) and given.startswith("{"):
        try:
            return msgspec.json.decode(given, type=dict[str, Any])
        except (ValueError, RecursionError):
            pass
    return given if isinstance(given, dict) else {"input": given}


def command_in(arguments: Arguments) -> str | None:
    match arguments.get("command") or arguments.get("cmd") or arguments.get("CommandLine"):
        case str(script) | [_, "-c" | "-lc", str(script)]:
            return script
        case [*words]:
            return shlex.join(map(str, words))
    if isinstance(several := arguments.get("commands"), list):
        return "\n".join(map(str, several))
    # Codex may call its tools from a script. One that runs a single command stands for it.
    literals = _SCRIPTED.findall(given) if isinstance(given := arguments.get("input"), str) else []
    with suppress(ValueError):
        return msgspec.json.decode(literals[0], type=str) if len(literals) == 1 else None
    return None


def path_in(arguments: Arguments) -> str | None:
    return next((arguments[key] for key in _PATH_KEYS if isinstance(arguments.get(key), str)), None)


def subject_of(arguments: Arguments) -> str:
    """Pick what says most about a call: its command, its path, or the like."""
    command = command_in(arguments)
    if patched := _PATCHED_FILE.findall(_patch_in(arguments)):
        return ", ".join(patched)
    path = path_in(arguments)
    if command is not None:
        return f"{command} {path}" if path and command.isidentifier() else command
    told = next((arguments[key] for key in _TELLING_KEYS if key in arguments), None)
    if path:
        return f"{told} in {path}" if "pattern" in arguments else path
    if told is None:
        told = arguments["input"] if arguments.keys() == {"input"} else arguments
    return told if isinstance(told, str) else msgspec.json.encode(told).decode()


def changes_in(tool: str, arguments: Arguments) -> list[Change]:
    """What a call does to files, as far as its arguments show."""
    if patch := _patch_in(arguments):
        return list(_patched(patch))
    path = path_in(arguments)
    if path is None:
        return list(_here_documents(command_in(arguments) or ""))
    if not _EDITOR.search(tool):
        return []
    edits = arguments.get("edits")
    replaced = [
        Change(path, str(edit.get(old) or ""), str(edit[new] or ""))
        for edit in (edits if isinstance(edits, list) else [arguments])
        for old, new in _OLD_AND_NEW
        if isinstance(edit, dict) and new in edit
    ]
    if replaced or arguments.get("command") == "view":
        return replaced
    content = next((arguments[key] for key in _CONTENT_KEYS if key in arguments), None)
    return [Change(path, "", str(content or ""))]


def _patch_in(arguments: Arguments) -> str:
    command = command_in(arguments)
    given = command or next((arguments[key] for key in _PATCH_KEYS if key in arguments), None)
    if not isinstance(given, str) or " File: " not in given:
        return ""
    if command and "apply_patch" not in command and "applypatch" not in command:
        return ""  # a patch that is only printed, or searched for
    if "*** Begin Patch\\n" in given:  # inside a string literal of a script
        return re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), given)
    return given


def _patched(patch: str) -> Iterator[Change]:
    _, *pieces = _PATCHED_FILE.split(patch)
    for path, body in zip(pieces[::2], pieces[1::2], strict=True):
        hunks = _HUNK_START.split(body.partition("*** End Patch")[0])
        for hunk in list(filter(None, hunks)) or [""]:
            lines = hunk.splitlines()
            old, new = (
                "\n".join(line[1:] for line in lines if line[:1] in ("", " ", sign))
                for sign in "-+"
            )
            yield Change(path.strip(), old, new)


def _here_documents(script: str) -> Iterator[Change]:
    """Find the files that a script writes as `cat > FILE <<EOF` does."""
    place = 0
    while opening := _HERE_DOCUMENT.search(script, place):
        line = script[script.rfind("\n", 0, opening.start()) + 1 : opening.end()]
        closing = re.compile(rf"^\t*{opening[2]}$", re.MULTILINE).search(script, opening.end())
        place = closing.start() if closing else len(script)
        if (target := _WRITTEN_TO.search(line)) and not target[1].startswith("/dev/"):
            yield Change(target[1], "", script[opening.end() : place])
