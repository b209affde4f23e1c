"""`pondpool sql`"""

import sys

import click

from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.output import show_notes
from pondpool.cli.tools import ask
from pondpool.contract.layouts import table as layout
from pondpool.contract.requests import SqlRequest
from pondpool.contract.rows import Relayed, Table
from pondpool.contract.scope import EVERYTHING
from pondpool.recall import shapes


@click.command("sql")
@click.argument("query")
@click.option(
    "--timeout",
    type=click.IntRange(1, 600),
    default=30,
    show_default=True,
    help="Seconds to allow.",
)
@json_option
def command(query: str, timeout: int, as_json: bool) -> None:
    """Run one read-only SELECT. Give - to read it from standard input.

    The tables are sessions, messages, parts and files; information_schema.columns describes them.
    """
    if query == "-":
        query = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    match ask(SqlRequest, {"query": query, "timeout_seconds": timeout}):
        case Relayed(text) as relayed:
            show_notes(relayed)
            echo(text)
        case Table() as table if as_json:
            echo_json(shapes.table(table))
        case table:
            echo(layout.as_text(table, EVERYTHING.label))
