"""`pondpool session`"""

from typing import Any

import click

from pondpool.cli import output
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.tools import When, ask, filter_options
from pondpool.contract.requests import EVERY, SearchRequest, SessionRequest
from pondpool.contract.rows import SessionList, SessionPage
from pondpool.recall import shapes


@click.command("session")
@click.argument("session_id", metavar="[ID]", required=False)
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(min=1),
    help="How many to show.  [default: 20 sessions; every message]",
)
@click.option("--end", is_flag=True, help="With ID and --limit: show the last messages.")
@click.option("--at", type=When(), help="With ID: start at this time.")
@click.option("--outline", is_flag=True, help="With ID: show only the prompts, shortened.")
@filter_options(for_search=False)
@json_option
def command(
    session_id: str | None,
    limit: int | None,
    end: bool,
    at: str | None,
    outline: bool,
    agent: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """List recent sessions, or read the one with this ID.

    The first eight characters of an ID will do. A message's ID reads on from that message.
    """
    if session_id is None and (end or at or outline):
        raise click.UsageError("--end, --at and --outline need a session's ID")
    if session_id is not None and any(filters.values()):
        raise click.UsageError("filters choose the sessions to list; leave them out with an ID")

    if session_id is None:
        listing = ask(SearchRequest, {"sort_by": "recency", "limit": limit or 20, **filters}, agent)
        assert isinstance(listing, SessionList)
        output.show_sessions(listing, as_json)
        return

    arguments = {"id": session_id, "limit": limit or EVERY, "at": at, "outline": outline}
    page = ask(SessionRequest, {**arguments, "from": "end" if end else "start"}, agent)
    if as_json:
        echo_json(shapes.page(page))
    else:
        _show(page)


def _show(page: SessionPage) -> None:
    output.show_notes(page)
    output.show_session_heading(page.session)
    for turn in page.turns:
        output.show_turn(turn)
    click.echo()
    if page.earlier or page.later:
        echo(f"Not shown: {page.earlier} earlier and {page.later} later messages.")
    for child in page.subagents:
        echo(f"subagent: {child.session_id}")
    output.show_resume(page.session)
