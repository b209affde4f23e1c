"""pond's stored parts, as ours."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from pondpool.backends.pond import codec
from pondpool.backends.pond.connection import Connection
from pondpool.contract.rows import Part
from pondpool.policy.redaction import Redactor


class _Stored(msgspec.Struct):
    """A row of pond's `parts`."""

    message_id: str
    ordinal: int
    type: str
    provenance: str
    tool_name: str | None
    call_id: str | None
    is_failure: bool | None
    body: str | None


async def read_parts(
    pond: Connection,
    redactor: Redactor,
    session_id: str,
    message_ids: Iterable[str],
    *,
    whole: bool,
) -> dict[str, list[Part]]:
    """Each message's parts, redacted. Unless `whole`, only speech and files have their text."""
    body = "json_extract(variant_data, '$')"
    if not whole:
        body = f"CASE WHEN type IN ('text', 'file') THEN {body} END"
    stored = await pond.select(
        _Stored,
        "SELECT message_id, ordinal, type, provenance, tool_name, call_id, is_failure,"
        f" {body} AS body FROM parts WHERE session_id = {codec.literal(session_id)}"
        f" AND {codec.one_of('message_id', message_ids)}",
    )
    parts = defaultdict(list)
    for row in sorted(stored, key=lambda row: row.ordinal):
        parts[row.message_id].append(_as_part(row, redactor))
    return parts


def _as_part(row: _Stored, redactor: Redactor) -> Part:
    body = msgspec.json.decode(row.body or "{}")
    redact = redactor.redact
    match row.type:
        case "text":
            is_speech = row.provenance == "conversational"
            return Part("text" if is_speech else "injected", redact(body.get("text") or ""))
        case "reasoning":
            return Part("reasoning", redact(body.get("text") or ""))
        case "file":
            return Part("file", redact(body.get("file_name") or body.get("media_type") or "file"))
        case "tool_call":
            text = redactor.redact_json(_as_text(body.get("params")))
            return Part("tool_call", text, row.tool_name, row.call_id)
        case "tool_result":
            text = redact(_output(body.get("result")))
            return Part("tool_result", text, row.tool_name, row.call_id, bool(row.is_failure))
    return Part("injected", redactor.redact_json(row.body or ""))


def _output(result: Any) -> str:
    """Harnesses wrap a tool's output in content blocks."""
    match result:
        case [{"type": _}, *_]:
            return "\n".join(map(_output, result))
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image"}:
            return "[image]"
    return _as_text(result)


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()
