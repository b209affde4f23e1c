"""Recall as an MCP server, whatever carries the messages."""

from collections.abc import Callable
from typing import Any

import attrs
import mcp_types as types
import msgspec
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server

from pondpool import __version__
from pondpool.backends.pond.relay import RELAY_META
from pondpool.contract.scope import CALLER_META
from pondpool.service.recall import Client, Recall

Context = ServerRequestContext[Any]

READ_ONLY = types.ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False)


def mcp_server(recall: Recall, client_of: Callable[[Context], Client]) -> Server[Any]:
    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        gateway = client_of(context).gateway
        tools = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.schema(gateway),
                annotations=READ_ONLY,
            )
            for tool in recall.tools
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        meta: Any = params.meta or {}
        client = client_of(context)
        if RELAY_META in meta:
            client = attrs.evolve(client, relay=meta[RELAY_META])
        reply = await recall.call(
            params.name, params.arguments, meta.get(CALLER_META), client=client
        )
        content: list[types.ContentBlock] = [types.TextContent(text=reply.text)]
        result = types.CallToolResult(content=content, is_error=reply.is_error)
        if client.relay is not None and reply.answer is not None:
            result.meta = {RELAY_META: msgspec.to_builtins(reply.answer)}
        return result

    server: Server[Any] = Server(
        "pondpool",
        version=__version__,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda name: None,  # no argument travels in a header
    )
    server.middleware.clear()  # the SDK's tracing, which would cost every call and export nothing
    return server
