"""`pondpool brief`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from pondpool.cli import output, screen
from pondpool.cli.common import echo_json, json_option
from pondpool.cli.tools import ask, filter_options
from pondpool.config.repos import repo_on_disk
from pondpool.contract.layouts import brief as layout
from pondpool.contract.layouts.escape import counted
from pondpool.contract.requests import SearchRequest, SessionRequest
from pondpool.contract.rows import Brief, SessionList
from pondpool.recall import shapes

_KIND_CHARS = 13
_PROSE = ("goal", "rule", "last prompt", "last answer")
_RECENT = 50  # sessions, among which one is surely no subagent


@click.command("brief")
@click.argument("session_id", metavar="[ID]", required=False)
@filter_options(for_search=False)
@json_option
def command(session_id: str | None, agent: str | None, as_json: bool, **filters: Any) -> None:
    """Show a session's goal, rules, files, commits, last test, open errors and last answer.

    Without ID, it is the latest session that passes the filters or, with none, the latest in this
    repository.
    """
    if session_id is not None and any(filters.values()):
        raise click.UsageError("filters choose the session; leave them out with an ID")
    brief = ask(SessionRequest, {"id": session_id or _latest(filters, agent), "brief": True}, agent)
    assert isinstance(brief, Brief)
    if as_json:
        echo_json(shapes.brief(brief))
    else:
        screen.show(_lines(brief), brief.notes)


def _latest(filters: dict[str, Any], agent: str | None) -> str:
    here = None if agent or any(filters.values()) else repo_on_disk(str(Path.cwd()))
    arguments = {**filters, "sort_by": "recency", "limit": _RECENT}
    listing = ask(SearchRequest, {**arguments, "repo": here or filters["repo"]}, agent)
    assert isinstance(listing, SessionList)
    if not listing.sessions:
        output.show_notes(listing)
        lack = f"no session is in {here}" if here else "no session passes the filters"
        raise click.ClickException(f"{output.plain(lack)}; `pondpool session` lists all")
    own = (session for session in listing.sessions if "/" not in session.source_agent)
    return next(own, listing.sessions[0]).session_id


def _lines(brief: Brief) -> Iterator[str]:
    yield from output.session_heading(brief.session)
    span = " to ".join(output.local_time(time or 0) for time in (brief.started, brief.ended))
    yield output.dim(f"  {span}  {counted(brief.prompts, 'prompt')}\n")
    previous = None
    for kind, message_id, text in layout.lines(brief):
        label = (kind if kind != previous else "").ljust(_KIND_CHARS)
        lay_out = screen.prose if kind in _PROSE else screen.verbatim
        shown = lay_out(output.plain(text), " " * _KIND_CHARS)[_KIND_CHARS:]
        source = output.dim(f"  {output.message_id(message_id)}") if message_id else ""
        yield click.style(label, fg="red" if kind == "open error" else "green") + shown + source
        previous = kind
    yield ""
    yield from output.resume_lines(brief.session)
