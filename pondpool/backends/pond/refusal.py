"""Refuse what pond cannot honour. A new parameter is refused until it is listed here."""

from typing import Any

from msgspec.structs import fields

from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Tool, parameters
from pondpool.contract.requests import MessageRequest, SearchRequest, SessionRequest, SqlRequest

_ANY = None
_HONOURED: dict[type[Tool[Any]], dict[str, tuple[str, ...] | None]] = {
    SearchRequest: {
        **dict.fromkeys(("query", "sort_by", "limit", "from_date", "to_date"), _ANY),
        **dict.fromkeys(("project", "session_id", "source_agent"), _ANY),
        "mode": ("fts", "vector"),
        "role": ("user", "assistant"),
    },
    SessionRequest: {
        **dict.fromkeys(("id", "limit", "from", "after_message_id", "before_message_id"), _ANY),
        **dict.fromkeys(("at", "outline"), _ANY),
        "tools": ("none",),
    },
    MessageRequest: dict.fromkeys(
        ("id", "session_id", "context_before", "context_after", "offset"), _ANY
    ),
    SqlRequest: dict.fromkeys(("query", "format", "timeout_seconds"), _ANY),
}
"""For each tool, the parameters that work on pond, and with which values."""


def refuse_the_impossible(request: Tool[Any]) -> None:
    if (honoured := _HONOURED.get(type(request))) is None:
        raise RecallError("invalid", f"the backend is pond, which has no {request.name}")
    defaults = {field.name: field.default for field in fields(request)}
    asked = []
    for parameter in parameters(type(request)):
        value = getattr(request, parameter.attribute)
        if value == defaults[parameter.attribute]:
            continue
        if parameter.name not in honoured:
            asked.append(parameter.name)
        elif (values := honoured[parameter.name]) and value not in values:
            asked.append(f'{parameter.name}="{value}"')
    if asked:
        verb = "search by" if isinstance(request, SearchRequest) else "honour"
        raise RecallError(
            "invalid",
            f"the backend is pond, which cannot {verb} {' or '.join(asked)}; "
            "leave that out, or use pond_sql",
        )
