"""`pondpool sync`"""

import click
from msgspec.structs import asdict

from pondpool.cli.asking import import_news
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.config import load_config
from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import counted

_COUNTS = ("sessions", "messages", "records", "skipped")


@click.command("sync")
@json_option
def command(as_json: bool) -> None:
    """Import what is new. Reading commands and running services do this by themselves."""
    report = import_news(load_config(), wait=True)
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
