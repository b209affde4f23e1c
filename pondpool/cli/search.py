"""`pondpool search`"""

from typing import Any

import click

from pondpool.cli import output
from pondpool.cli.asking import ask, request_for
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.filters import session_filters
from pondpool.config import load_config
from pondpool.contract.layouts.escape import counted
from pondpool.contract.rows import SearchAnswer, SessionList
from pondpool.contract.times import as_iso
from pondpool.policy.scope import operator_reach


@click.command("search")
@click.argument("query", nargs=-1)
@click.option("-n", "--limit", type=click.IntRange(min=1), help="Sessions to show.  [default: 10]")
@click.option(
    "--mode",
    type=click.Choice(["fts", "vector", "hybrid"]),
    help="By words (default), by meaning, or both.",
)
@click.option("--sort", "--sort-by", "sort_by", type=click.Choice(["relevance", "recency"]))
@session_filters
@click.option("--session", "--session-id", "session_id", help="Only this session.")
@click.option("--role", type=click.Choice(["user", "assistant", "tool", "system"]))
@click.option("--tool", help="Only calls and output of this tool.")
@click.option("--sender", help="Only what this person said in a chat.")
@json_option
def command(query: tuple[str, ...], agent: str | None, as_json: bool, **arguments: Any) -> None:
    """Search past sessions. With filters and no QUERY, list sessions.

    QUERY is a question, words or a pasted error. It may hold "a phrase", -exclusion and prefix*.
    Put -- before a query that starts with a dash.
    """
    config, text = load_config(), " ".join(query)
    if not text.strip():
        if not (agent or any(arguments[name] for name in arguments.keys() - {"limit", "mode"})):
            raise click.UsageError("give a QUERY or a filter; `pondpool session` lists sessions")
        arguments["sort_by"] = "recency"
    request = request_for(config, "pond_search", {"query": text, **arguments})
    match ask(config, request, operator_reach(agent=agent)):
        case [SessionList() as listing]:
            output.show_sessions(listing, as_json)
        case [SearchAnswer() as answer] if as_json:
            hits = _hits_json(answer, by_time=arguments["sort_by"] == "recency")
            echo_json({"hits": hits, **output.notes_json(answer)})
        case [SearchAnswer() as answer]:
            _show(answer)


def _hits_json(answer: SearchAnswer, *, by_time: bool) -> list[dict[str, object]]:
    found = [(group.session, hit) for group in answer.groups for hit in group.hits]
    found.sort(key=lambda pair: pair[1].timestamp if by_time else pair[1].score, reverse=True)
    return [
        {
            "session_id": session.session_id,
            "message_id": hit.message_id,
            "project": session.project,
            "source_agent": session.source_agent,
            "role": hit.role,
            "timestamp": as_iso(hit.timestamp),
            "score": hit.score,
            "snippet": hit.snippet,
            "sender": hit.sender,
            "labels": hit.labels,
            "resume": output.resume_command(session),
        }
        for session, hit in found
    ]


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
