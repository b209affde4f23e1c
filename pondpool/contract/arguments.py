"""Turn a caller's arguments into a request, or say exactly what is wrong with them."""

from collections.abc import Callable, Mapping
from typing import Any

from pondpool.contract import times, tools
from pondpool.contract.errors import RecallError, quoted
from pondpool.contract.requests import (
    MessageRequest,
    Request,
    SearchRequest,
    SessionRequest,
    SqlRequest,
)
from pondpool.contract.tools import Parameter, Tool

Values = dict[str, Any]

_NDJSON_ROWS = 1000


def parse(name: str, arguments: object, *, gateway: bool) -> Request:
    if name not in _BUILDERS:
        known = ", ".join(_BUILDERS)
        raise RecallError("invalid", f"unknown tool {quoted(name)}; the tools are {known}")
    tool, build = _BUILDERS[name]
    return build(check(tool, arguments, gateway=gateway))


def check(tool: Tool, arguments: object, *, gateway: bool) -> Values:
    """The arguments that were given, under their proper names. Null and blank count as absent."""
    if not isinstance(arguments, Mapping | None):
        raise RecallError("invalid", f"the arguments of {tool.name} must be an object")
    left = {name: value for name, value in (arguments or {}).items() if value is not None}
    values: Values = {}
    for parameter in tool.parameters:
        value = left.pop(parameter.name, left.pop(parameter.alias, None))
        if isinstance(value, str) and not value.strip():
            value = None
        if value is not None:
            values[parameter.name] = _checked(parameter, value, parameter.cap(gateway))
    if left:
        unknown = quoted(next(iter(left)))
        known = ", ".join(parameter.name for parameter in tool.parameters)
        raise RecallError("invalid", f"{tool.name} has no parameter {unknown}; it takes {known}")
    for parameter in tool.parameters:
        if parameter.required and parameter.name not in values:
            raise RecallError("invalid", f"{parameter.name} must not be empty")
    return values


def _checked(parameter: Parameter, value: object, cap: int) -> object:
    if wanted := _lacking(parameter, value, cap):
        raise RecallError("invalid", f"{parameter.name} must be {wanted}, not {quoted(value)}")
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can carry lone surrogates
    if parameter.type == "integer" and isinstance(value, int | float):
        return min(int(value), cap)
    return value


def _lacking(parameter: Parameter, value: Any, cap: int) -> str | None:
    """What `value` should have been, if it is not that."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    least = parameter.least
    match parameter.type:
        case "boolean" if not isinstance(value, bool):
            return "true or false"
        case "integer" if not (is_number and value % 1 == 0 and value >= least):
            return f"a whole number, at least {least}"
        case "number" if not (is_number and least <= value <= cap):
            return f"a number from {least} to {cap}"
        case "string" if parameter.choices and value not in parameter.choices:
            return f"one of {', '.join(parameter.choices)}"
        case "string" if not (isinstance(value, str) and len(value) <= cap):
            return f"a string of at most {cap} characters"
    return None


def _search(values: Values) -> SearchRequest:
    if not values.keys() - {"mode", "limit", "sort_by"} and values.get("sort_by") != "recency":
        raise RecallError(
            "invalid", "query must not be empty; to list sessions, give a filter or sort_by=recency"
        )
    if "from_date" in values:
        values["since"] = times.start_of("from_date", values.pop("from_date"))
    if "to_date" in values:
        values["until"] = times.end_of("to_date", values.pop("to_date"))
    if {"since", "until"} <= values.keys() and values["since"] >= values["until"]:
        raise RecallError("invalid", "from_date is after to_date; swap them")
    return SearchRequest(**values)


def _session(values: Values) -> SessionRequest:
    anchors = [name for name in ("after_message_id", "before_message_id", "at") if name in values]
    if len(anchors) > 1:
        raise RecallError("invalid", f"give only one of {' and '.join(anchors)}")
    if "at" in values:
        values["at"] = times.start_of("at", values["at"])
    if values.get("outline"):
        values.setdefault("limit", 1000)
    from_end = values.pop("from", None) == "end" and not anchors
    return SessionRequest(**values, from_end=from_end)


def _sql(values: Values) -> SqlRequest:
    if values.get("timeout_seconds") == 0:
        values["timeout_seconds"] = 1
    if values.get("format") == "ndjson":
        values["max_rows"] = _NDJSON_ROWS
    return SqlRequest(**values)


_BUILDERS: dict[str, tuple[Tool, Callable[[Values], Request]]] = {
    tools.SEARCH.name: (tools.SEARCH, _search),
    tools.GET_SESSION.name: (tools.GET_SESSION, _session),
    tools.GET_MESSAGE.name: (tools.GET_MESSAGE, lambda values: MessageRequest(**values)),
    tools.SQL.name: (tools.SQL, _sql),
}
