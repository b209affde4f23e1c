"""`pondpool mcp`. Where a service is running, `pondpool.bridge` has taken over before this."""

import os
from functools import partial
from pathlib import Path

import click
import trio
from trio.lowlevel import FdStream

from pondpool.config import load_config
from pondpool.policy.scope import Flags
from pondpool.pool.worker import load_sdk
from pondpool.service.app import Client
from pondpool.service.lifecycle import Service, run_service
from pondpool.service.tasks import open_background


def _not_empty(_: click.Context, __: click.Parameter, value: object) -> object:
    if value == "" or (isinstance(value, tuple) and "" in value):
        raise click.BadParameter("it is empty")
    return value


@click.command("mcp")
@click.option("--gateway", is_flag=True, help="Refuse calls that do not name their caller.")
@click.option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Serve /metrics on this port of 127.0.0.1.",
)
@click.option("--chats", is_flag=True, help="Reach chats from messaging channels too.")
@click.option("--this-repo", is_flag=True, help="Reach only the current folder's repository.")
@click.option("--agent", callback=_not_empty, help="Reach only this OpenClaw agent.")
@click.option("--project", callback=_not_empty, help="Reach only this folder or session key.")
@click.option(
    "--source",
    "sources",
    multiple=True,
    callback=_not_empty,
    help="Reach only this harness. May be repeated.",
)
def command(
    gateway: bool,
    metrics_port: int | None,
    chats: bool,
    this_repo: bool,
    agent: str | None,
    project: str | None,
    sources: tuple[str, ...],
) -> None:
    """Serve MCP on stdin and stdout.

    Sessions of the current folder's repository rank first. Where `pondpool serve` is running with
    the same settings, this is only a thin bridge to it.
    """
    load = partial(load_config, {} if metrics_port is None else {"metrics_port": metrics_port})
    config = load()
    folder = _working_folder()
    if folder is None and this_repo:
        raise click.UsageError("--this-repo needs a current folder that exists, with a UTF-8 name")
    scope = Flags(agent, project, sources, this_repo, chats or gateway).scope(folder or "/")
    client = Client(scope=scope, gateway=gateway, folder=None if gateway else folder)
    kind = "gateway" if gateway else "mcp"
    trio.run(run_service, kind, config, load, partial(_serve_stdio, client))


async def _serve_stdio(client: Client, service: Service) -> None:
    await load_sdk()  # the first workers start meanwhile
    from pondpool.service.mcp import Connection

    recall = service.recall
    async with (
        FdStream(os.dup(0)) as incoming,
        FdStream(os.dup(1)) as outgoing,
        open_background() as background,
    ):
        os.dup2(2, 1)  # so that a stray print cannot corrupt the protocol
        if (port := recall.config.metrics_port) is not None:
            from pondpool.web.routes import serve_metrics

            background.start_soon(serve_metrics, service, port)
        connection = Connection(recall, client, incoming, outgoing, outgoing.fileno())
        with recall.metrics.connections.labels("stdio").track_inprogress():
            await connection.serve(service.stopping)


def _working_folder() -> str | None:
    try:
        return str(Path.cwd()).encode().decode()
    except (OSError, UnicodeError):
        return None
