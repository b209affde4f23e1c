"""`pondpool demo`"""

import re
import shlex
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
import trio
from msgspec.structs import replace

from pondpool.cli import sample, sample_work
from pondpool.cli.common import echo
from pondpool.config import Config, Places, load_config
from pondpool.config.settings import Log
from pondpool.contract.rows import SessionList
from pondpool.engine.sync.scan import survey
from pondpool.service.app import Recall
from pondpool.service.lifecycle import Service, run_service
from pondpool.service.tasks import open_background
from pondpool.service.tokens import main_token_place
from pondpool.web.routes import serve_web
from pondpool.web.server import PortTaken, listen, url_of

_SAMPLE_SETTINGS = """\
[pond]
mode = "builtin"

[archive.extra_roots]
openclaw = ["sample"]
claude-code = ["claude"]
"""


@click.command("demo")
def command() -> None:
    """Run a first search on your history, then serve until Ctrl-C.

    Where there is no history, it uses a small sample in a throw-away archive.
    """
    config = load_config()
    own = [sys.argv[0]] if Path(sys.argv[0]).stem == "pondpool" else ["pondpool"]
    query = None
    with ExitStack() as cleanup:
        if _has_history(config):
            echo("Reading your history. A long one keeps importing in the background.\n")
        else:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="pondpool-")))
            config, query = _with_sample(config, folder), sample.QUESTION
            own.insert(0, f"PONDPOOL_HOME={folder}")
            echo("No history was found, so this is a small sample, in a throw-away archive.\n")
        if config.log == Log():
            config = replace(config, log=Log(level="warning"))
        trio.run(_serve, config, query, shlex.join(own))


def _has_history(config: Config) -> bool:
    pond = config.pond
    if pond.url or pond.binary_path or pond.mode == "managed":
        return True
    if survey(config, None, None).jobs:
        return True
    from pondpool.engine.upkeep.stats import stats

    return any(source.sessions for source in stats(config).sources)


def _with_sample(config: Config, folder: Path) -> Config:
    sample.write_sample(folder / "sample")
    sample_work.write_coding_sample(folder / "claude")
    environ = config.environment | {"PONDPOOL_HOME": str(folder)}
    Places.find(environ).config_file.write_text(_SAMPLE_SETTINGS)
    return replace(load_config(environ=environ), serve=config.serve, log=config.log)


async def _serve(config: Config, query: str | None, own_command: str) -> None:
    try:
        listeners = await listen(config.serve.host, config.serve.port)
    except PortTaken:
        echo(f"Port {config.serve.port} is taken, so this uses another.\n")
        listeners = await listen(config.serve.host, 0)
    await run_service("serve", config, None, partial(_front, listeners, query, own_command))


async def _front(
    listeners: list[trio.SocketListener], query: str | None, own_command: str, service: Service
) -> None:
    async def introduce() -> None:
        await _first_search(service.recall, query or await _latest_topic(service.recall))
        url = service.url = url_of(listeners)
        echo(f"\nViewer   {service.link()}")
        echo(f"Metrics  {url}/metrics")
        echo(f"MCP      {url}/mcp, with the token in {main_token_place(service.recall.config)}")
        echo(f"Try      {own_command} search WORDS\n         {own_command} top")
        echo("\nServing. Ctrl-C stops.")

    async with open_background() as background:
        background.start_soon(introduce)
        await serve_web(listeners, service)


async def _latest_topic(recall: Recall) -> str:
    """A few words that are sure to be found."""
    reply = await recall.call("pond_search", {"sort_by": "recency", "from_date": "1970-01-02"})
    sessions = reply.answer.sessions if isinstance(reply.answer, SessionList) else ()
    topics = (re.findall(r"\w{3,}", session.title or "")[:6] for session in sessions)
    return " ".join(next(filter(None, topics), ["error"]))


async def _first_search(recall: Recall, query: str) -> None:
    click.secho(f'What an agent gets from pond_search for "{query}":\n', bold=True)
    echo((await recall.call("pond_search", {"query": query, "limit": 2})).text)
