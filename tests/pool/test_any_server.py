"""Servers unlike our own workers, each on the SDK."""

import math
from contextlib import asynccontextmanager

import anyio
import mcp_types as types
import pytest
import trio
from mcp import MCPError
from mcp.server import Server
from mcp.shared.message import SessionMessage

from pondpool.pool import DialFailed, WorkerExited, WorkerSpec, open_pool
from tests.pool.fakes import TOOLS, Fleet, ask


def spec_of(server, *, handshake=True):
    @asynccontextmanager
    async def connect():
        to_server, requests = anyio.create_memory_object_stream(math.inf)
        replies, from_server = anyio.create_memory_object_stream(math.inf)
        async with trio.open_nursery() as nursery:

            async def run():
                if not handshake:
                    opening = (await requests.receive()).message
                    error = types.ErrorData(code=types.METHOD_NOT_FOUND, message="no handshake")
                    refusal = types.JSONRPCError(jsonrpc="2.0", id=opening.id, error=error)
                    await replies.send(SessionMessage(refusal))
                await server.run(requests, replies, server.create_initialization_options())

            nursery.start_soon(run)
            yield from_server, to_server
            nursery.cancel_scope.cancel()

    return WorkerSpec("w", connect=connect)


async def tell_revision(context, _):
    return types.CallToolResult(content=[], structured_content={"is": context.protocol_version})


async def test_a_server_with_resources_alone():
    async def list_resources(*_):
        return types.ListResourcesResult(resources=[])

    async def read(_, params):
        page = types.TextResourceContents(uri=params.uri, text="cone six")
        return types.ReadResourceResult(contents=[page])

    server = Server("notes", on_list_resources=list_resources, on_read_resource=read)
    async with open_pool([spec_of(server)]) as pool:
        assert (await pool.read("w", "notes://1")).contents[0].text == "cone six"


async def test_a_server_with_the_2026_protocol_alone_outlives_pings(events, autojump_clock):
    async def list_tools(*_):
        return types.ListToolsResult.model_validate({"tools": TOOLS})

    server = Server("new", on_list_tools=list_tools, on_call_tool=tell_revision)
    async with open_pool([spec_of(server, handshake=False)], on_event=events.append) as pool:
        assert await pool.server_name("w") == "new"
        await trio.sleep(60)
        assert (await pool.call("w", "read")).structured_content == {"is": "2026-07-28"}
        assert events.of(WorkerExited | DialFailed) == []


@pytest.mark.parametrize("after_empty", ["the last page", "the first again", "a refusal"])
async def test_an_empty_cursor_is_followed_once(after_empty):
    cursors = []

    async def list_tools(_, params):
        cursors.append(params.cursor)
        if params.cursor is None or after_empty == "the first again":
            return types.ListToolsResult(tools=[], next_cursor="")
        if after_empty == "a refusal":
            raise MCPError(types.INVALID_PARAMS, "no such cursor")
        return types.ListToolsResult.model_validate({"tools": TOOLS})

    server = Server("paged", on_list_tools=list_tools, on_call_tool=tell_revision)
    async with open_pool([spec_of(server)]) as pool:
        assert not (await pool.call("w", "read")).is_error
    assert cursors == [None, ""]


async def test_a_role_scales_to_zero_and_comes_back_for_a_call_or_a_roll(autojump_clock):
    fleet = Fleet()
    async with open_pool([fleet.spec(scales_to_zero=True, idle_seconds=60)]) as pool:
        await pool.wait_ready()
        assert len(fleet.open) == 1
        await trio.sleep(600)
        assert (len(fleet.servers), fleet.open, pool.snapshot()[0].healthy) == (1, [], True)
        assert (await ask(pool))["server"] == 1
        fleet.open[0].die()
        await trio.sleep(1)
        assert len(fleet.open) == 1
        await trio.sleep(600)
        await pool.roll()
        assert (len(fleet.servers), len(fleet.open)) == (4, 1)
