"""`pondpool search`"""

from typing import Any

import click

from pondpool.cli import output, screen
from pondpool.cli.common import echo_json, json_option
from pondpool.cli.tools import ask_for_window, filter_options, window_options
from pondpool.contract.layouts.escape import counted
from pondpool.contract.requests import EVERY
from pondpool.contract.rows import SearchAnswer, SessionList
from pondpool.recall import shapes

_USUAL = 10


@click.command("search")
@click.argument("query", nargs=-1)
@click.option("-n", "--limit", type=click.IntRange(min=1), help="Sessions to show.  [default: 10]")
@click.option(
    "--mode",
    type=click.Choice(["fts", "vector", "hybrid"]),
    help="By words, by meaning, or both.  [default: hybrid after `pondpool model`, else fts]",
)
@click.option("--sort", "--sort-by", "sort_by", type=click.Choice(["relevance", "recency"]))
@click.option(
    "--written", metavar="TEXT", help="In place of QUERY: find the edits that added this."
)
@window_options
@filter_options(for_search=True)
@json_option
def command(
    query: tuple[str, ...],
    limit: int | None,
    offset: int,
    every: bool,
    agent: str | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Search past sessions. With filters and no QUERY, list sessions.

    QUERY is a question, words or a pasted error. It may hold "a phrase", -exclusion and prefix*.
    Put -- before a query that starts with a dash.
    """
    text = " ".join(query)
    if not (text.strip() or arguments["written"]):
        if not (agent or any(arguments[name] for name in arguments.keys() - {"mode"})):
            raise click.UsageError("give a QUERY or a filter; `pondpool session` lists sessions")
        arguments["sort_by"] = "recency"
    wanted = EVERY if every else limit or _USUAL
    answer = ask_for_window({"query": text, **arguments}, agent, offset, wanted)
    if isinstance(answer, SessionList):
        output.show_sessions(answer, as_json, offset)
    elif as_json:
        echo_json(shapes.hits(answer, by_time=arguments["sort_by"] == "recency"))
    else:
        screen.show([*output.hit_lines(answer), _ending(answer, offset, wanted)], answer.notes)


def _ending(answer: SearchAnswer, offset: int, wanted: int) -> str:
    if answer.matched:
        shown = len(answer.groups)
        more = f" --offset {offset + shown} or --all shows more." if shown >= wanted else ""
        return f"{counted(answer.matched, 'message')} of {answer.searchable} matched.{more}"
    if answer.searchable:
        return f"No matches in {counted(answer.searchable, 'message')}."
    return "Nothing to search: the filters leave nothing, or `pondpool doctor` says why."
