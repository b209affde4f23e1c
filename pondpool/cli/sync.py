"""`pondpool sync`"""

import click
from msgspec.structs import asdict

from pondpool.backends.choice import choose
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.progress import show_progress
from pondpool.config import Config, load_config
from pondpool.contract.health import SyncReport
from pondpool.contract.markers import counted


@click.command("sync")
@json_option
def command(as_json: bool) -> None:
    """Import what is new. Reading commands and running services do this by themselves."""
    report = _sync(load_config())
    for problem in report.problems:
        line = f", line {problem.line}" if problem.line else ""
        echo(f"warning: {problem.location}{line}: {problem.message}", err=True)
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


_COUNTS = ("sessions", "messages", "records", "skipped")


def _sync(config: Config) -> SyncReport:
    mode = choose(config).mode
    if mode != "builtin":
        from pondpool.backends.pond.syncing import sync_once

        return sync_once(config, mode)

    from pondpool.engine.sync import sync

    with show_progress("Importing") as progress:
        return sync(config, progress=progress)
