"""`pondpool session`"""

from collections.abc import Iterator
from typing import Any, get_args

import click

from pondpool.cli import output, screen
from pondpool.cli.common import echo_json, json_option
from pondpool.cli.tools import When, ask, ask_for_window, filter_options, window_options
from pondpool.contract.requests import EVERY, SessionRequest
from pondpool.contract.rows import SessionList, SessionPage, ToolDetail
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
@click.option(
    "--tools",
    type=click.Choice(get_args(ToolDetail)),
    help="With ID: fold each run of tool calls into a line (default), list each, or hide them.",
)
@window_options
@filter_options(for_search=False)
@json_option
def command(
    session_id: str | None,
    limit: int | None,
    end: bool,
    at: str | None,
    outline: bool,
    tools: str | None,
    offset: int,
    every: bool,
    agent: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """List recent sessions, or read the one with this ID.

    The first eight characters of an ID will do. A message's ID reads on from that message.
    """
    if session_id is None and (end or at or outline or tools):
        raise click.UsageError("--end, --at, --outline and --tools need a session's ID")
    if session_id is not None and (offset or any(filters.values())):
        raise click.UsageError(
            "filters and --offset choose the sessions to list; leave them out with an ID"
        )

    if session_id is None:
        listing = ask_for_window(
            {"sort_by": "recency", **filters}, agent, offset, EVERY if every else limit or 20
        )
        assert isinstance(listing, SessionList)
        output.show_sessions(listing, as_json, offset)
        return

    arguments = {"id": session_id, "limit": limit or EVERY, "at": at, "outline": outline}
    page = ask(
        SessionRequest, {**arguments, "from": "end" if end else "start", "tools": tools}, agent
    )
    assert isinstance(page, SessionPage)
    if as_json:
        echo_json(shapes.page(page))
    else:
        screen.show(_lines(page), page.notes)


def _lines(page: SessionPage) -> Iterator[str]:
    yield from output.session_heading(page.session)
    yield from output.work_lines(page.lead, page.tools)
    for turn in page.turns:
        yield from output.turn_lines(turn, page.tools)
    yield ""
    if page.earlier or page.later:
        yield f"Not shown: {page.earlier} earlier and {page.later} later messages."
    for child in page.subagents:
        yield f"subagent: {output.plain(child.session_id)}"
    yield from output.resume_lines(page.session)
