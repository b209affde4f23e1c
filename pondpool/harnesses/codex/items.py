"""The shapes of Codex's prompts and of the messages between its agents."""

import re
from collections.abc import Iterable

from pondpool.contract.rows import Part
from pondpool.harnesses.json_parser import attachment, blocks
from pondpool.harnesses.values import Json, as_text, embedded, mapping, sequence, string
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
    "codex_internal_context",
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
_GOAL = r'(?s)\s*<codex_internal_context source="user_goal">\nUser set the goal: (".*?")\n'
_PAYLOAD = "\nPayload:\n"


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


def by_origin(item: Json) -> list[Part]:
    """Read a prompt, in which newer releases say of each block whether the user wrote it."""
    content = blocks(item.get("content"))
    labels = mapping(item.get("internal_chat_message_metadata_passthrough"))
    kinds = sequence(labels.get("content_item_kinds"))
    if len(kinds) != len(content):
        kinds = [None] * len(content)
    parts: list[Part] = []
    for block, kind in zip(content, map(string, kinds), strict=True):
        text = string(block.get("text"))
        if goal := re.match(_GOAL, text):
            parts += piece("text", string(embedded(f'{{"goal":{goal[1]}}}').get("goal")) or goal[1])
        elif not text or kind in ("", "unknown") or kind.startswith("user."):
            parts += prompt_parts([block])
        else:
            parts += piece("summary" if kind == "compaction.summary" else "injected", text)
    return parts


def mail_parts(item: Json) -> list[Part]:
    """Read what one agent wrote to another: some headers, then its words."""
    content = blocks(item.get("content"))
    text = "".join(string(block.get("text")) for block in content)
    headers, _, words = text.partition(_PAYLOAD) if _PAYLOAD in text else ("", "", text)
    for sealed in (string(block.get("encrypted_content")) for block in (item, *content)):
        if " " in sealed:  # only OpenAI's own models do encrypt it
            words += sealed
        elif sealed:
            words += f"[encrypted message for {string(item.get('recipient'))}]"
    return [*piece("injected", headers), *piece("text", words)] if words.strip() else []
