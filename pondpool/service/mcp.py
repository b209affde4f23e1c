"""Recall as an MCP server, whatever carries the messages."""

from collections.abc import Callable
from typing import Any, TypeVar

import attrs
import mcp_types as types
import msgspec
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from pondpool import __version__
from pondpool.backends.pond.relay import RELAY_META
from pondpool.contract.scope import CALLER_META
from pondpool.service.app import Client, Recall
from pondpool.service.decoding import Call

Context = ServerRequestContext[Any, Any]
Params = TypeVar("Params")

_READ_ONLY = types.ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False)


class _Program(msgspec.Struct, frozen=True):
    name: str
    version: str


class _Greeting(msgspec.Struct, frozen=True, rename="camel"):
    protocol_version: str
    capabilities: dict[str, Any]
    client_info: _Program


def mcp_server(recall: Recall, client_of: Callable[[Context], Client]) -> Server[Any]:
    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        gateway = client_of(context).gateway
        tools = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.schema(gateway),
                annotations=_READ_ONLY,
            )
            for tool in recall.tools
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Context, _: object) -> types.CallToolResult:
        result = await answer(recall, client_of(context), _checked(context, Call))
        return types.CallToolResult.model_validate(result)

    async def shortcut(ctx: Context, call_next: CallNext) -> HandlerResult:
        """Where a result needs no envelope, spare it four passes through the SDK's models."""
        if ctx.method == "tools/call" and ctx.request_id is not None:
            call = _checked(ctx, Call)
            if ctx.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
                return await answer(recall, client_of(ctx), call)
        elif ctx.method == "initialize":
            _checked(ctx, _Greeting)  # the SDK would not say what is wrong
        return await call_next(ctx)

    server: Server[Any] = Server(
        "pondpool",
        version=__version__,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda name: None,  # no argument travels in a header
    )
    server.middleware = [shortcut]  # in place of the SDK's tracing, which would export nothing
    return server


def _checked(context: Context, shape: type[Params]) -> Params:
    try:
        return msgspec.convert(context.params or {}, shape)
    except msgspec.ValidationError as error:
        complaint = f"wrong params for {context.method}: {error}"
        raise MCPError(types.INVALID_PARAMS, complaint) from None


async def answer(recall: Recall, client: Client, call: Call) -> dict[str, Any]:
    meta = call.meta or {}
    if RELAY_META in meta:
        client = attrs.evolve(client, relay=meta[RELAY_META])
    reply = await recall.call(call.name, call.arguments, meta.get(CALLER_META), client=client)
    result = {"content": [{"type": "text", "text": reply.text}], "isError": reply.is_error}
    if client.relay is not None and reply.answer is not None:
        return result | {"_meta": {RELAY_META: msgspec.to_builtins(reply.answer)}}
    return result
