"""Turn what a client sent into a message for the SDK, or into the errors that it is owed.

The SDK would drop a bad line unanswered, or answer it with no cause and no id. No I/O.
"""

import json

import mcp_types as types
from pydantic import ValidationError

from pondpool.files import well_formed
from pondpool.pool.client import error_message
from pondpool.pool.framing import BadLine

# That revision requires batches, which the SDK cannot take. Its clients know the one before it.
_COUNTER_OFFERS = {"2025-03-26": "2024-11-05"}
_PARAMS: dict[str, type[types.RequestParams]] = {
    "initialize": types.InitializeRequestParams,
    "tools/call": types.CallToolRequestParams,
}

Decoded = types.JSONRPCMessage | list[types.JSONRPCError]


def decode(line: bytes | BadLine, limit: int) -> Decoded:
    if isinstance(line, BadLine):
        return _invalid(line.message_id, f"the message has {line.size} bytes; the limit is {limit}")
    try:
        message: Decoded = types.JSONRPCRequest.model_validate_json(line, by_name=False)
    except ValueError:
        message = _decode_unusual(line)
    return _checked(message) if isinstance(message, types.JSONRPCRequest) else message


def _checked(request: types.JSONRPCRequest) -> Decoded:
    params = request.params or {}
    meta = params.get("_meta")
    is_modern = isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta
    if is_modern and request.method == "initialize" and "protocolVersion" not in params:
        return request  # that protocol has no such method, as the SDK will say
    try:
        if shape := _PARAMS.get(request.method):
            shape.model_validate(params, by_name=False)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        complaint = f"wrong params for {request.method}: {'; '.join(faults)}"
        return [error_message(request.id, types.INVALID_PARAMS, complaint)]
    if request.method == "initialize" and (offer := _COUNTER_OFFERS.get(params["protocolVersion"])):
        params["protocolVersion"] = offer
    return request


def _decode_unusual(line: bytes) -> Decoded:
    try:
        text = json.dumps(json.loads(line.decode("utf-8-sig")), ensure_ascii=False)
        value = json.loads(well_formed(text))
    except (ValueError, RecursionError) as error:
        request_id = BadLine.of(line).message_id
        return [error_message(request_id, types.PARSE_ERROR, _why_unreadable(error))]
    if isinstance(value, list):
        ids = dict.fromkeys(_id_of(item) for item in value[:100] or [None])
        complaint = "MCP has no batches; send one message at a time"
        return [error_message(each, types.INVALID_REQUEST, complaint) for each in ids]
    try:
        message = types.jsonrpc_message_adapter.validate_python(value, by_name=False)
    except ValueError:
        complaint = 'a request needs "jsonrpc": "2.0", a method, and params that are an object'
        return _invalid(_id_of(value), complaint)
    notice = isinstance(message, types.JSONRPCNotification) and message.method
    if notice and "id" in value and not notice.startswith("notifications/"):
        return _invalid(None, "an id is a string or a whole number")
    return message


def _why_unreadable(error: ValueError | RecursionError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"byte {error.start} is not UTF-8"
    if isinstance(error, json.JSONDecodeError):
        return f"not JSON: {error.msg} at character {error.pos}"
    return "the JSON is nested too deeply, or holds too long a number"


def _id_of(value: object) -> int | str | None:
    found = value.get("id") if isinstance(value, dict) else None
    return found if isinstance(found, int | str) and not isinstance(found, bool) else None


def _invalid(request_id: int | str | None, complaint: str) -> Decoded:
    return [error_message(request_id, types.INVALID_REQUEST, complaint)]
