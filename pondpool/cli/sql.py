"""`pondpool sql`"""

import sys

import click
from msgspec.structs import replace

from pondpool.cli.asking import ask, request_for
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.output import notes_json, show_notes
from pondpool.config import Config, load_config
from pondpool.contract.layouts import table as layout
from pondpool.contract.requests import SqlRequest
from pondpool.contract.rows import Relayed, Table
from pondpool.contract.scope import EVERYTHING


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
    match select(load_config(), query, timeout):
        case Relayed(text) as relayed:
            show_notes(relayed)
            echo(text)
        case Table(columns, rows) as table if as_json:
            echo_json({"columns": columns, "rows": rows, **notes_json(table)})
        case table:
            echo(layout.as_text(table, EVERYTHING.label))


def select(config: Config, query: str, timeout: int) -> Table | Relayed:
    """Every row of the result, where a tool's answer would stop at a hundred."""
    request = request_for(config, "pond_sql", {"query": query, "timeout_seconds": timeout})
    assert isinstance(request, SqlRequest)
    (answer,) = ask(config, replace(request, max_rows=None))
    assert isinstance(answer, Table | Relayed)
    return answer
