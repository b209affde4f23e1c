"""`pondpool forget`"""

import os
import sys
from collections import Counter

import click

from pondpool import atoms, compaction
from pondpool.backends.choice import require_builtin
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.sync import import_news
from pondpool.cli.tools import When
from pondpool.config import Config, load_config
from pondpool.contract.layouts.escape import counted
from pondpool.contract.times import start_of
from pondpool.engine.upkeep.forget import ForgetPlan, ForgetRequest, Leftover, carry_out, plan
from pondpool.engine.upkeep.selection import Needle

_SHORTEST_TEXT = 3
_MOST_SHOWN = 20


@click.command("forget")
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--project", help="A session key, or a folder with those below it; exactly.")
@click.option("--before", type=When(), help="Messages before a local day, a time, or an age.")
@click.option("--message", metavar="ID", help="One message, and its copies in forks.")
@click.option(
    "--matching",
    metavar="TEXT",
    help="Messages that hold this text, in any case. With -, it is read from stdin.",
)
@click.option("--dry-run", is_flag=True, help="Show what would go, and erase nothing.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def command(
    session_id: str | None,
    project: str | None,
    before: str | None,
    message: str | None,
    matching: str | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Erase history for good: no sync or rebuild brings it back. Later messages still import.

    ID or --project says where, and alone takes all that is there. One of --before, --message and
    --matching says what.
    """
    request = _request(session_id, project, before, message, matching)
    config = load_config()
    require_builtin(config, "forget")
    if not (yes or dry_run or sys.stdin.isatty()):
        raise click.UsageError(
            "this cannot be undone: add --yes, or --dry-run to see what would go"
        )
    for problem in import_news(config, wait=True).problems:
        if problem.line is None:  # what was not imported cannot be marked as forgotten
            echo(f"warning: {problem}", err=True)
    made = plan(config, request)
    extras = _erase_by_text(config, request, dry_run=True)
    is_empty = not (made.selections or extras.total())
    if not (is_empty or dry_run):
        if not yes:
            _show_sessions(made, err=True)
            click.confirm(f"Erase {_extent(made)} for good?", abort=True, err=True)
        extras = _erase_by_text(config, request, dry_run=False) + _erase(config, made)
    if as_json:
        counts = {"atoms": extras["atom"], "summaries": extras["file"], "remains": made.remains}
        echo_json({"dry_run": dry_run, **_figures(made), **counts})
    elif is_empty:
        echo("Nothing matches.")
        if project:
            echo("--project takes a whole path or key, as `pondpool session` shows it.", err=True)
    else:
        _show(made, extras, dry_run=dry_run)


def _request(
    session: str | None,
    project: str | None,
    before: str | None,
    message: str | None,
    matching: str | None,
) -> ForgetRequest:
    what = [value for value in (before, message, matching) if value is not None]
    given = [*what, *(value for value in (session, project) if value is not None)]
    # An unset shell variable must not widen what is erased.
    if not given or not all(value.strip() for value in given):
        raise click.UsageError(
            "give an ID, --project, --before, --message or --matching, not empty"
        )
    if len(what) > 1:
        raise click.UsageError("give only one of --before, --message and --matching")
    if matching == "-":
        is_typed = sys.stdin.isatty()
        matching = click.prompt("Text", hide_input=True) if is_typed else sys.stdin.read().strip()
    if matching is not None and len(matching.strip().encode(errors="replace")) < _SHORTEST_TEXT:
        raise click.UsageError(f"--matching needs at least {_SHORTEST_TEXT} characters")
    if project and project[0] in "/.~":
        project = os.path.abspath(os.path.expanduser(project))  # noqa: PTH100, PTH111 - as typed
    return ForgetRequest(
        session, project, start_of("--before", before) if before else None, message, matching
    )


def _erase_by_text(config: Config, request: ForgetRequest, *, dry_run: bool) -> Counter[str]:
    """An atom or a summary may hold the text though no archived message does."""
    if not request.matching or request.session or request.project:
        return Counter()
    holds = Needle(request.matching).is_in
    return Counter(
        atom=atoms.erase_matching(config, holds, dry_run=dry_run),
        file=compaction.erase_matching(config, holds, dry_run=dry_run),
    )


def _erase(config: Config, made: ForgetPlan) -> Counter[str]:
    """The companions go first, while a second try can still find the sessions, and again last,
    in case they drew on those meanwhile."""
    sessions = {selection.archived.session_id for selection in made.selections}
    if not sessions:
        return Counter()
    first = erase_companions(config, sessions)
    made.remains += carry_out(config, made)
    return first + erase_companions(config, sessions)


def erase_companions(config: Config, sessions: set[str]) -> Counter[str]:
    if not sessions:
        return Counter()
    return Counter(atom=atoms.erase(config, sessions), file=compaction.erase(config, sessions))


def _figures(made: ForgetPlan) -> dict[str, object]:
    return {
        "messages": sum(len(selection.messages) for selection in made.selections),
        "records": sum(selection.records for selection in made.selections),
        "sessions": [
            {"session_id": each.archived.session_id, "messages": len(each.messages)}
            for each in made.selections
        ],
    }


def _extent(made: ForgetPlan) -> str:
    messages = sum(len(selection.messages) for selection in made.selections)
    records = sum(selection.records for selection in made.selections)
    sessions = counted(len(made.selections), "session")
    return f"{counted(messages, 'message')} ({counted(records, 'record')}) from {sessions}"


def _show(made: ForgetPlan, extras: Counter[str], *, dry_run: bool) -> None:
    if dry_run:
        _show_sessions(made, err=False)
    echo(f"{'Would erase' if dry_run else 'Erased'} {_extent(made)}.")
    if extras.total():
        files = counted(extras["file"], "summary file")
        echo(f"Also {counted(extras['atom'], 'atom')} and {files}.")
    _show_remains(made.remains)


def _show_sessions(made: ForgetPlan, *, err: bool) -> None:
    lines = [
        f"{each.archived.session_id}  {each.archived.harness}"
        f"  {counted(len(each.messages), 'message')}"
        for each in made.selections
    ]
    _show_some(lines, err=err)


def _show_remains(remains: list[Leftover]) -> None:
    echo("What stays:")
    for kind in dict.fromkeys(leftover.kind for leftover in remains):
        _show_some([f"{kind} {r.name}: {r.note}" for r in remains if r.kind == kind], err=False)
    echo("  quotations in unrelated sessions, which --matching erases")
    echo("  answers already given, copies made by other means, and ids, times and folder names")


def _show_some(lines: list[str], *, err: bool) -> None:
    for line in lines[:_MOST_SHOWN]:
        echo(f"  {line}", err=err)
    if len(lines) > _MOST_SHOWN:
        echo(f"  and {len(lines) - _MOST_SHOWN} more (--json lists all)", err=err)
