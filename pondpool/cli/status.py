"""`pondpool status`"""

from collections.abc import Iterator, Sequence

import click

from pondpool import __version__
from pondpool.backends.choice import Choice, choose
from pondpool.cli import lines
from pondpool.cli.common import echo_json, json_option
from pondpool.config import Config, load_config
from pondpool.contract.layouts.escape import counted
from pondpool.contract.reports import ArchiveStats
from pondpool.health.figures import ago, archive_summary, quantile, size, span
from pondpool.service.status import Running, all_running


@click.command("status")
@json_option
def command(as_json: bool) -> None:
    """Show the backend, the archive, and every running pondpool of this user.

    It does not sync first, and needs no port.
    """
    config = load_config()
    choice = choose(config)
    running = all_running(config)
    archive = _archive(config, choice, running)
    if as_json:
        report = {"version": __version__, "backend": choice, "places": config.places}
        echo_json(report | {"archive": archive, "running": running})
        return
    for line in (*_overview(config, choice, archive), *_processes(running)):
        click.echo(line)


def _archive(config: Config, choice: Choice, running: Sequence[Running]) -> ArchiveStats | None:
    if choice.mode != "builtin":  # only a process that is connected to pond knows
        return next((each.archive for each in running if each.backend == choice.mode), None)
    from pondpool.engine.upkeep.stats import stats

    return stats(config)


def _overview(config: Config, choice: Choice, archive: ArchiveStats | None) -> Iterator[str]:
    file = config.places.config_file
    yield lines.wrapped("backend  ", f"{choice.mode} ({choice.reason})")
    yield lines.wrapped("config   ", str(file) if file.exists() else f"{file} (none: defaults)")
    if choice.mode == "managed":
        from pondpool.backends.pond import binary, sync

        yield lines.wrapped("pond     ", str(binary.locate(config)))
        for warning in sync.warnings(config):
            yield lines.wrapped("warning  ", warning, fg="yellow")
    if archive is None:
        return
    yield lines.wrapped("archive  ", archive_summary(archive))
    if archive.stopped_holder:
        yield lines.wrapped("fault    ", archive.stopped_holder.complaint, fg="red")
    if choice.mode == "builtin":
        yield lines.wrapped("data     ", str(config.places.data))
        yield lines.wrapped("backup   ", ago(archive.last_backup))
    row = "  {:<18}{:>10}{:>12}{:>9}  {}".format
    sources = [each for each in archive.sources if each.sessions or each.skipped_records]
    if sources:
        yield ""
        yield click.style(row("source", "sessions", "messages", "skipped", "synced"), dim=True)
    for each in sources:
        counts = each.sessions, each.messages, each.skipped_records
        yield row(each.source, *counts, ago(each.last_sync))
    problems = archive.problems if choice.mode != "managed" else ()  # pond's are shown above
    if problems:
        yield ""
    for problem in problems:
        yield lines.wrapped("problem  ", str(problem), fg="yellow")


def _processes(running: Sequence[Running]) -> Iterator[str]:
    if not running:
        yield "\nNo pondpool is running. Hosts start their own; `pondpool serve` starts one."
    for process in running:
        yield ""
        yield from lines.heading(process)
        if process.responding:
            yield lines.wrapped("  ", _activity(process))
            yield from lines.workers(process)


def _activity(process: Running) -> str:
    facts = [counted(process.calls, "call"), f"{process.failures} failed"]
    if median := quantile(0.5, process.durations):
        facts += [f"p50 {span(median)}", f"p99 {span(quantile(0.99, process.durations))}"]
    restarts = counted(process.restarts, "restart")
    return ", ".join([*facts, f"{process.queued} queued", restarts, size(process.total_rss_bytes)])
