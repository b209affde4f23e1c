"""`pondpool sync`, which other commands also run before they read."""

import click
from msgspec.structs import asdict, replace

from pondpool.backends.choice import choose
from pondpool.cli.common import echo, echo_json, json_option, show_progress
from pondpool.config import Config, load_config
from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import counted
from pondpool.contract.notes import IMPORTING, partial_note
from pondpool.contract.reports import SyncReport

_MOST_WARNINGS = 3
_NOT_SYNCED = partial_note("importing has stopped; `pondpool sync` says why")
_COUNTS = ("sessions", "messages", "records", "skipped")


@click.command("sync")
@json_option
def command(as_json: bool) -> None:
    """Import what is new. Reading commands and running services do this by themselves."""
    config = load_config()
    report = import_news(config, wait=True)
    if choose(config).mode == "managed":
        from pondpool.oneshot import measure_once

        found = {each.location: each for each in measure_once(config).problems + report.problems}
        report = replace(report, problems=tuple(found.values()))
    for problem in report.problems:
        if problem.stops_all:
            raise RecallError("unavailable", str(problem))
        echo(f"warning: {problem}", err=True)
    if as_json:
        counts = {name: getattr(report, name) for name in _COUNTS}
        echo_json({**counts, "problems": list(map(asdict, report.problems))})
    elif report.records or report.messages:
        skipped = f"; {counted(report.skipped, 'record')} kept unread" if report.skipped else ""
        echo(
            f"Imported {counted(report.messages, 'message')} "
            f"into {counted(report.sessions, 'session')}{skipped}."
        )
    else:
        echo("Nothing new.")


def import_news(config: Config, *, wait: bool) -> SyncReport:
    """Without `wait`, return at once if another process is importing."""
    if (mode := choose(config).mode) != "builtin":
        from pondpool.backends.pond.sync import sync_once

        return sync_once(config, mode, wait=wait)

    from pondpool.engine.sync import sync

    with show_progress("Importing") as progress:
        return sync(config, wait=wait, progress=progress)


def bring_up_to_date(config: Config) -> list[str]:
    """Sync, and give the notes for answers if that fell short: it is no reason to withhold them."""
    if choose(config).mode == "url":
        return []
    try:
        report = import_news(config, wait=False)
    except (RecallError, OSError) as error:
        echo(f"warning: the archive is not up to date: {error}", err=True)
        return [_NOT_SYNCED]
    for problem in report.problems[:_MOST_WARNINGS]:
        echo(f"warning: {problem}", err=True)
    if more := report.problems[_MOST_WARNINGS:]:
        echo(f"warning: {len(more)} more like these; see `pondpool doctor`", err=True)
    if any(problem.stops_all for problem in report.problems):
        return [_NOT_SYNCED]
    if report.blocked_by:
        return [partial_note(report.blocked_by.stale_reason)]
    return [IMPORTING] if report.unfinished else []
