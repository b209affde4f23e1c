"""`pondpool report`"""

from collections.abc import Iterator
from datetime import date
from typing import Any

import click

from pondpool.cli import output, screen
from pondpool.cli.common import echo_json, json_option
from pondpool.cli.tools import ask, filter_options
from pondpool.contract.ids import short_id
from pondpool.contract.layouts import brief as layout
from pondpool.contract.layouts.escape import counted
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import Report
from pondpool.recall import shapes


@click.command("report")
@filter_options(for_search=False)
@json_option
def command(agent: str | None, as_json: bool, **filters: Any) -> None:
    """Show what was done, by day, repository and branch.

    Without --since or --until, it covers this week, from Monday.
    """
    if not (filters["from_date"] or filters["to_date"]):
        filters["from_date"] = "monday"
    report = ask(SearchRequest, {"brief": True, **filters}, agent)
    assert isinstance(report, Report)
    if as_json:
        echo_json(shapes.report(report))
    else:
        screen.show(_lines(report), report.notes)


def _lines(report: Report) -> Iterator[str]:
    previous = None
    for (day, repo, _), briefs in layout.sections(report.briefs):
        if day != previous:
            yield click.style(f"{date.fromisoformat(day):%A} {day}", bold=True)
            previous = day
        yield click.style(f"  {output.plain(repo, briefs[0].branch)}", fg="green")
        for brief in briefs:
            name = output.plain(short_id(brief.session.session_id))
            title = screen.fitted(output.plain(layout.title(brief)), len(name) + 6)
            yield f"    {click.style(name, fg='cyan')}  {title}"
            for kind, _, text in layout.short_lines(brief):
                yield output.dim(f"      {screen.fitted(output.plain(f'{kind}: {text}'), 6)}")
        yield ""
    sessions = {brief.session.session_id for brief in report.briefs}
    commits = sum(len(brief.commits) for brief in report.briefs)
    if sessions:
        yield f"{counted(len(sessions), 'session')}, {counted(commits, 'commit')}."
    else:
        yield "No work passes the filters; try an earlier --since."
