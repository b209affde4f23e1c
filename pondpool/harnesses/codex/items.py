"""The shapes of Codex's prompts and tool output."""

import re
from collections.abc import Iterable

from pondpool.contract.rows import Part
from pondpool.harnesses.json_parser import attachment, result_text
from pondpool.harnesses.values import Json, as_text, embedded, is_error_code, mapping, string
from pondpool.harnesses.wrappers import Tags, piece

_INJECTED = (
    "user_instructions",
    "environment_context",
    "turn_aborted",
    "user_shell_command",
    "user_action",
    "subagent_notification",
    "recommended_plugins",
    "hook_prompt",
    "goal_context",
    "skill",
)
_TAGS = Tags(_INJECTED)
_OPENINGS = (
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested via",
    "<image>",
    "<image name=",
    "</image>",
)
_EDITOR_CONTEXT = ("# Context from my IDE setup", "# Files mentioned by the user")
_REQUEST = "## My request for Codex:"
_SUMMARY = "Another language model started to solve this problem"
_EXIT_CODE = r"(?m)^(?:Exit code:|Process exited with code) (-?\d+)$"
_FAILURES = (
    "apply_patch verification failed",
    "patch rejected",
    "exec command rejected",
    "execution error",
    "failed ",
    "aborted",
    "Script failed",
)


def is_header(entry: Json) -> bool:
    """The oldest files start with a line that has no type."""
    return entry.get("type") == "session_meta" or (
        "id" in entry and "type" not in entry and "role" not in entry
    )


def prompt_parts(content: Iterable[Json]) -> list[Part]:
    parts: list[Part] = []
    for block in content:
        if block.get("type") == "input_image":
            parts.append(attachment(block))
        else:
            parts += _judge(as_text(block.get("text")))
    return parts


def _judge(text: str) -> list[Part]:
    start = text.lstrip()
    if start.startswith(_OPENINGS):
        return [Part("injected", text)]
    if start.startswith(_SUMMARY):
        return [Part("summary", text)]
    if start.startswith(_EDITOR_CONTEXT) and _REQUEST in text:
        context, heading, request = text.partition(_REQUEST)
        return [Part("injected", context + heading), *piece("text", request)]
    if start.startswith(tuple(f"<{tag}>" for tag in _INJECTED)) and "</" not in text:
        return [Part("injected", text)]
    return _TAGS.split(text)


def cwd_in(parts: Iterable[Part]) -> str | None:
    """The oldest files name their folder only in what they told the model."""
    for part in parts:
        if part.kind == "injected" and part.text.lstrip().startswith("<environment_context>"):
            found = re.search(r"(?:<cwd>|Current working directory: )([^<\n]+)", part.text)
            return found[1].strip() if found else None
    return None


def outcome(output: object) -> tuple[str, bool]:
    """A tool's output, and whether the tool failed."""
    wrapper = embedded(output) if string(output).startswith('{"') else mapping(output)
    if "output" in wrapper and "metadata" in wrapper:
        code = mapping(wrapper["metadata"]).get("exit_code")
        return result_text(wrapper["output"]), is_error_code(code)
    if "content" in wrapper and "success" in wrapper:
        return result_text(wrapper["content"]), wrapper["success"] is False
    text = result_text(output)
    exited = re.search(_EXIT_CODE, text.partition("\nOutput:")[0])
    return text, exited[1] != "0" if exited else text.startswith(_FAILURES)
