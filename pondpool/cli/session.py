"""`pondpool session`"""

from functools import partial
from typing import Any

import click
from msgspec.structs import replace

from pondpool.cli import output
from pondpool.cli.asking import ask, request_for
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.filters import When, session_filters
from pondpool.config import load_config
from pondpool.contract.requests import SessionRequest
from pondpool.contract.rows import Answer, SessionList, SessionPage
from pondpool.policy.scope import operator_reach

_PAGE = 1000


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
@session_filters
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
    config, scope = load_config(), operator_reach(agent=agent)

    if session_id is None:
        listing = {"sort_by": "recency", "limit": limit or 20, **filters}
        (answer,) = ask(config, request_for(config, "pond_search", listing), scope)
        assert isinstance(answer, SessionList)
        output.show_sessions(answer, as_json)
        return

    arguments = {"id": session_id, "limit": limit or _PAGE, "at": at, "outline": outline or None}
    request = request_for(config, "pond_get_session", {**arguments, "from": "end" if end else None})
    assert isinstance(request, SessionRequest)
    answers = ask(config, request, scope, partial(_next_page, request, limit, []))
    pages = [page for page in answers if isinstance(page, SessionPage)]
    _show(pages[::-1] if pages[0].backwards else pages, as_json)


def _next_page(
    first: SessionRequest, limit: int | None, sizes: list[int], page: Answer
) -> SessionRequest | None:
    assert isinstance(page, SessionPage)
    sizes.append(len(page.turns))
    wanted = _PAGE if limit is None else min(limit - sum(sizes), _PAGE)
    if not (wanted and page.turns and (page.earlier if page.backwards else page.later)):
        return None
    request = replace(first, limit=wanted, at=None, from_end=False)
    if page.backwards:
        return replace(request, before_message_id=page.turns[0].message_id)
    return replace(request, after_message_id=page.turns[-1].message_id)


def _show(pages: list[SessionPage], as_json: bool) -> None:
    session, earlier, later = pages[0].session, pages[0].earlier, pages[-1].later
    turns = [turn for page in pages for turn in page.turns]
    subagents = [child for page in pages for child in page.subagents]
    if as_json:
        echo_json(
            {
                "session": output.session_json(session),
                "messages": list(map(output.turn_json, turns)),
                "earlier": earlier,
                "later": later,
                "subagents": list(map(output.session_json, subagents)),
                **output.notes_json(*pages),
            }
        )
        return
    output.show_notes(*pages)
    output.show_session_heading(session)
    for turn in turns:
        output.show_turn(turn)
    click.echo()
    if earlier or later:
        echo(f"Not shown: {earlier} earlier and {later} later messages.")
    for child in subagents:
        echo(f"subagent: {child.session_id}")
    output.show_resume(session)
