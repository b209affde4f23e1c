"""A transcript as episodes: a prompt, the steps that the agent took, and how the user took it."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from pondpool.atoms import errors
from pondpool.atoms.commands import Script, read_script
from pondpool.contract.rows import Part, WholeMessage

_EDITORS = re.compile(r"(?i)(?:multi|notebook)?(?:edit|write)(?:_file)?|(?:apply_)?patch")
_PATH_KEYS = ("path", "file_path", "filePath", "file", "notebook_path")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_OBJECTION = re.compile(
    r"(?i)^\W*(?:no|nope|wrong|stop|undo|revert)\b(?! (?:problem|worries|need|thanks|the ))"
    r"|\b(?:that|this|it)(?:['’]?s| is| was) (?:still )?"
    r"(?:wrong|broken|incorrect|not (?:right|what))"
    r"|\b(?:that|this|it) (?:did ?n|does ?n)[o'’]?t (?:work|help|fix)|\bnot what i\b|\byou broke\b"
    r"|\bstill (?:fail|broken|not|does ?n|the same|get|crash|wrong)"
    r"|\b(?:undo|revert) (?:that|this|it)"
)


class ToolStep(Struct):
    """A tool call that got its result."""

    message_id: str
    tool: str
    arguments: dict[str, Any]
    script: Script | None
    """The parsed script, if the call was a shell command."""
    path: str | None
    is_edit: bool
    output: str = ""
    failed: bool = False
    remark: str = ""
    """What the agent said next."""


class Episode(Struct):
    """A prompt, the steps that followed it, and whether the user objected to the result."""

    prompt: str
    steps: list[ToolStep] = field(default_factory=list)
    answered: bool = False
    objected: bool = False


def read_episodes(messages: Iterable[WholeMessage]) -> list[Episode]:
    episodes = [Episode("")]
    waiting: dict[str | None, ToolStep] = {}
    for message in messages:
        said = "\n".join(part.text for part in message.parts if part.kind == "text").strip()
        if said and message.role == "user":
            episodes[-1].objected = _OBJECTION.search(said[:300]) is not None
            episodes.append(Episode(said))
        episode = episodes[-1]
        if said and message.role == "assistant":
            episode.answered = True
            if episode.steps:
                episode.steps[-1].remark = episode.steps[-1].remark or said
        for part in message.parts:
            if part.kind == "tool_call":
                episode.answered = False
                waiting[part.call_id] = _step(message.message_id, part)
            elif part.kind == "tool_result" and (step := waiting.pop(part.call_id, None)):
                step.output, step.failed = part.text, _has_failed(step, part)
                if not (step.failed and errors.is_refusal(part.text)):
                    episode.steps.append(step)
    return [episode for episode in episodes if episode.prompt or episode.steps]


def _step(message_id: str, call: Part) -> ToolStep:
    try:
        arguments = msgspec.json.decode(call.text, type=dict[str, Any])
    except (ValueError, RecursionError):
        arguments = {"input": call.text}
    tool = call.tool_name or "a tool"
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):  # an argument vector, mostly `sh -c SCRIPT`
        is_wrapped = len(command) == 3 and command[1] in ("-c", "-lc")
        command = " ".join(map(str, command[2:] if is_wrapped else command))
    patch = command or arguments.get("input") or arguments.get("patchText")
    if isinstance(patch, str) and (patched := _PATCHED.search(patch)):
        return ToolStep(message_id, tool, {"input": patch}, None, patched[1], is_edit=True)
    path = next((arguments[key] for key in _PATH_KEYS if isinstance(arguments.get(key), str)), None)
    script = read_script(command) if isinstance(command, str) and path is None else None
    return ToolStep(
        message_id, tool, arguments, script, path, bool(path and _EDITORS.fullmatch(tool))
    )


def _has_failed(step: ToolStep, result: Part) -> bool:
    if result.is_failure or step.script is None:
        return result.is_failure
    return errors.has_bad_exit(result.text) or (
        step.script.hides_status and errors.shows_failure(result.text)
    )
