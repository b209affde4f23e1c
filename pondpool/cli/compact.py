"""`pondpool compact`."""

import json
import logging
import sys
from pathlib import Path

import click

from pondpool.cli.common import json_option
from pondpool.compaction import Compactor
from pondpool.config import load_config
from pondpool.contract.errors import RecallError


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "--budget",
    type=click.IntRange(1, 2**53),
    required=True,
    metavar="TOKENS",
    help="What the messages and the reply may take together.",
)
@click.option("--session-id", metavar="ID", help="Cite this session, and save its summary.")
@click.option("--force", is_flag=True, help="Summarise all but the recent messages now.")
@json_option
def command(file: Path, budget: int, session_id: str | None, force: bool, as_json: bool) -> None:
    """Fit FILE, a JSON list of OpenClaw messages, into a token budget.

    The result is JSON, indented unless --json is given. FILE may be - for standard input.
    """
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    piped = file == Path("-")
    data = sys.stdin.buffer.read() if piped else file.read_bytes()
    result = Compactor(load_config()).compact(
        data,
        budget,
        session_id=session_id,
        save=True,
        folder=None if piped else file.parent,
        force=force,
    )
    answer = {
        "messages": result.apply(json.loads(data)),
        "estimated_tokens": result.estimated_tokens,
        "fits": result.problem is None,
    }
    # ASCII escapes keep the tail exact, even where it holds half an emoji.
    click.echo(json.dumps(answer, indent=None if as_json else 2))
    if result.problem:
        raise RecallError("invalid", result.problem)
