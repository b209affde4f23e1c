"""`pondpool search`"""

from typing import Any

import click

from pondpool.cli import output
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.tools import ask, filter_options
from pondpool.contract.layouts.escape import counted
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import SearchAnswer, SessionList
from pondpool.recall import shapes


@click.command("search")
@click.argument("query", nargs=-1)
@click.option("-n", "--limit", type=click.IntRange(min=1), help="Sessions to show.  [default: 10]")
@click.option(
    "--mode",
    type=click.Choice(["fts", "vector", "hybrid"]),
    help="By words (default), by meaning, or both.",
)
@click.option("--sort", "--sort-by", "sort_by", type=click.Choice(["relevance", "recency"]))
@filter_options(for_search=True)
@json_option
def command(query: tuple[str, ...], agent: str | None, as_json: bool, **arguments: Any) -> None:
    """Search past sessions. With filters and no QUERY, list sessions.

    QUERY is a question, words or a pasted error. It may hold "a phrase", -exclusion and prefix*.
    Put -- before a query that starts with a dash.
    """
    text = " ".join(query)
    if not text.strip():
        if not (agent or any(arguments[name] for name in arguments.keys() - {"limit", "mode"})):
            raise click.UsageError("give a QUERY or a filter; `pondpool session` lists sessions")
        arguments["sort_by"] = "recency"
    answer = ask(SearchRequest, {"query": text, **arguments}, agent)
    if isinstance(answer, SessionList):
        output.show_sessions(answer, as_json)
    elif as_json:
        echo_json(shapes.hits(answer, by_time=arguments["sort_by"] == "recency"))
    else:
        _show(answer)


def _show(answer: SearchAnswer) -> None:
    output.show_notes(answer)
    for group in answer.groups:
        output.show_session_heading(group.session)
        output.show_resume(group.session, indent="  ")
        for hit in group.hits:
            output.show_message_heading(hit, indent="  ")
            lines = "\n".join(filter(str.strip, hit.snippet.split("\n")))
            snippet = "…" * bool(hit.chars_before) + lines + "…" * bool(hit.chars_after)
            click.echo(output.indented(output.highlighted(snippet, answer.terms), "    "))
        click.echo()
    if answer.groups:
        echo(f"{counted(answer.matched, 'message')} of {answer.searchable} matched.")
    elif answer.searchable:
        echo(f"No matches in {counted(answer.searchable, 'message')}.")
    else:
        echo("Nothing to search: the filters leave nothing, or `pondpool doctor` says why.")
