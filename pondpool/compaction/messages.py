"""Read OpenClaw's messages, and estimate what each costs."""

import json
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from pondpool.contract.errors import RecallError
from pondpool.files import well_formed

BYTES_PER_TOKEN = 4
_FRAME_TOKENS = 4
_IMAGE_TOKENS = 1600


class ToolCall(Struct, frozen=True, gc=False):
    """A tool call in an assistant's message."""

    id: str | None
    name: str
    arguments: Any


class ChatMessage(Struct, frozen=True, gc=False):
    """A message of the conversation, with its size."""

    role: str
    timestamp: int | None
    text: str
    chars: int
    tokens: int
    calls: tuple[ToolCall, ...] = ()
    answers: str | None = None
    """For a tool result, the id of its call."""
    is_error: bool = False


class _Block(Struct, gc=False):
    """One item of a message's content, as OpenClaw gives it."""

    type: str = "unknown"
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    arguments: Any = None
    input: Any = None
    content: Any = None


class _Given(Struct, rename="camel", gc=False):
    """A message as OpenClaw gives it."""

    role: str
    content: str | list[_Block | str | None] | None = None
    timestamp: float | str | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    summary: str | None = None
    command: str | None = None
    output: str | None = None
    error_message: str | None = None


_DECODER = msgspec.json.Decoder(list[_Given])


def read_messages(data: bytes | str) -> list[ChatMessage]:
    try:
        try:
            given = _DECODER.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            # The standard library is slower, but takes a BOM and half an emoji.
            given = _DECODER.decode(well_formed(json.dumps(json.loads(data), ensure_ascii=False)))
    except (ValueError, RecursionError) as error:
        raise RecallError(
            "invalid", f"expected a JSON list of OpenClaw messages: {error}"
        ) from None
    return [_weigh(message) for message in given]


def tokens_of(text: str) -> int:
    """Estimate tokens from bytes, not characters: a Chinese character costs nearly a whole one."""
    return -(-size_of(text) // BYTES_PER_TOKEN) + _FRAME_TOKENS


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def _weigh(given: _Given) -> ChatMessage:
    said = [text for text in (given.summary, given.command, given.output) if text]
    unsaid: list[str] = []
    calls: list[ToolCall] = []
    images = 0
    blocks = given.content if isinstance(given.content, list) else [given.content]
    for block in filter(None, blocks):
        if isinstance(block, str):
            said.append(block)
        elif block.text is not None or block.type == "text":
            said.append(block.text or "")
        elif block.thinking is not None:
            unsaid.append(block.thinking)
        elif block.type in ("toolCall", "toolUse", "functionCall"):
            arguments = block.input if block.arguments is None else block.arguments
            calls.append(ToolCall(block.id, block.name or "tool", arguments))
            unsaid += (block.name or "", msgspec.json.encode(arguments).decode())
        elif block.type == "image":
            said.append("[image]")
            images += 1
        else:
            said.append(f"[{block.type}]")
            unsaid.append(msgspec.json.encode((block.input, block.content)).decode())
    text = "\n".join(said)
    whole = "".join((text, *unsaid))
    return ChatMessage(
        role=given.role,
        timestamp=_milliseconds(given.timestamp),
        text=text or given.error_message or "",
        chars=len(whole),
        tokens=tokens_of(whole) + images * _IMAGE_TOKENS,
        calls=tuple(calls),
        answers=given.tool_call_id,
        is_error=bool(given.is_error),
    )


def _milliseconds(timestamp: float | str | None) -> int | None:
    if isinstance(timestamp, str):
        try:
            timestamp = msgspec.convert(timestamp, datetime).timestamp() * 1000
        except (ValueError, OverflowError):
            return None
    if timestamp is None or not 0 <= timestamp < 2.5e14:
        return None
    is_in_seconds = 1e9 <= timestamp < 1e10
    return int(timestamp * 1000 if is_in_seconds else timestamp)
