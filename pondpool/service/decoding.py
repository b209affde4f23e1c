"""What a client sent becomes a message, or else the errors that it is owed. No I/O."""

import json
from typing import Any, Literal

import msgspec
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    PARSE_ERROR,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    jsonrpc_message_adapter,
)

from pondpool.pool.framing import BadLine


class Call(msgspec.Struct, frozen=True):
    name: str
    arguments: dict[str, Any] | None = None
    meta: dict[str, Any] | None = msgspec.field(default=None, name="_meta")


class CallLine(msgspec.Struct, frozen=True):
    jsonrpc: Literal["2.0"]
    method: Literal["tools/call"]
    id: int | str
    params: Call


_decode_call = msgspec.json.Decoder(CallLine).decode


def decode_call(line: bytes | BadLine) -> CallLine | None:
    """None for all but a well-formed tool call: `decode` makes what it can of the rest."""
    try:
        return None if isinstance(line, BadLine) else _decode_call(line)
    except (ValueError, RecursionError):
        return None


def decode(line: bytes | BadLine, limit: int) -> JSONRPCMessage | list[JSONRPCError]:
    if isinstance(line, BadLine):
        complaint = f"the message has {line.size} bytes, and the limit is {limit}"
        return [_error(line.message_id, INVALID_REQUEST, complaint)]
    try:
        return JSONRPCRequest.model_validate_json(line, by_name=False)
    except ValueError:
        return _decode_unusual(line)


def encode(message: JSONRPCMessage) -> bytes:
    return jsonrpc_message_adapter.dump_json(message, by_alias=True, exclude_unset=True)


def encode_result(call: CallLine, result: object) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", "id": call.id, "result": result})


def encode_failure(call: CallLine) -> bytes:
    return encode(_error(call.id, INTERNAL_ERROR, "a bug in pondpool; its log says where"))


def _decode_unusual(line: bytes) -> JSONRPCMessage | list[JSONRPCError]:
    try:
        value = json.loads(line.decode("utf-8-sig"))
        # JavaScript cuts strings inside an emoji, and then sends the half that is left.
        mended = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
        value = json.loads(mended.decode("utf-16", "replace"))
    except (ValueError, RecursionError) as error:
        return [_error(BadLine.of(line).message_id, PARSE_ERROR, _why_unreadable(error))]
    if isinstance(value, list):
        ids = [_id_of(item) for item in value[:100]] or [None]
        complaint = "MCP has no batches; send one message at a time"
        return [_error(each, INVALID_REQUEST, complaint) for each in dict.fromkeys(ids)]
    try:
        message = jsonrpc_message_adapter.validate_python(value, by_name=False)
    except ValueError:
        complaint = 'a request needs "jsonrpc": "2.0", a method, and params that are an object'
        return [_error(_id_of(value), INVALID_REQUEST, complaint)]

    notice = isinstance(message, JSONRPCNotification) and message.method
    if notice and "id" in value and not notice.startswith("notifications/"):
        return [_error(None, INVALID_REQUEST, "an id is a string or a whole number")]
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


def _error(request_id: int | str | None, code: int, message: str) -> JSONRPCError:
    return JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=code, message=message))
