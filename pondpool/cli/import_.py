"""`pondpool import`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from pondpool.backends.choice import choose
from pondpool.cli.common import echo, echo_json, json_option, show_progress
from pondpool.config import Config, load_config
from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import counted
from pondpool.contract.reports import SyncReport
from pondpool.files import private_folder

_MOST_WARNINGS = 20


@click.group("import")
def command() -> None:
    """Take over history that no sync finds."""


@command.command("export")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def import_chats(file: Path, as_json: bool) -> None:
    """Add the chats in an export of ChatGPT or claude.ai: its zip, or the JSON in it.

    A later export adds only what is new. `pondpool mcp` reaches these chats only with --chats.
    """
    from pondpool.engine.sync.exports import import_export

    config = load_config()
    mode = choose(config).mode  # settled first: having an archive would decide a first start
    with show_progress("Importing") as progress:
        report = import_export(config, file, progress)
    _report(config, mode, [report], as_json)


@command.command("pond")
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read what `pond copy --from @ --to FILE.jsonl` wrote, such as on another machine.",
)
@json_option
def import_pond(file: Path | None, as_json: bool) -> None:
    """Add to the built-in archive what only pond still holds.

    Nothing is doubled, so it is safe to repeat. pond and its store are left as they are.
    """
    from pondpool.engine.sync.exports import import_pond_export

    config = load_config()
    mode = choose(config).mode  # settled first: having an archive would decide a first start
    with _export(config, file) as export, show_progress("Importing") as progress:
        reports = import_pond_export(config, export, progress)
    _report(config, mode, reports, as_json, " that only pond held")


def _report(
    config: Config, mode: str, reports: list[SyncReport], as_json: bool, which: str = ""
) -> None:
    problems = [problem for report in reports for problem in report.problems]
    for problem in problems[:_MOST_WARNINGS]:
        echo(f"warning: {problem}", err=True)
    messages = sum(report.messages for report in reports)
    if as_json:
        echo_json({"messages": messages, "problems": problems})
        return
    echo(f"Added {counted(messages, 'message')}{which}.")
    if mode != "builtin":
        echo(
            f'To use the archive, set mode = "builtin" under [pond] in {config.places.config_file}'
        )


@contextmanager
def _export(config: Config, given: Path | None) -> Iterator[Path]:
    if given:
        with given.open("rb") as file:
            if b'"kind"' not in file.read(4096):
                fault = (
                    f"{given} is no export of pond; `pond copy --from @ --to FILE.jsonl` makes one"
                )
                raise RecallError("invalid", fault)
        yield given.absolute()
        return

    from pondpool.backends.pond import binary
    from pondpool.backends.pond.sync import failure, run_pond

    binary.locate(config, otherwise="give its export as --file")
    # It holds unredacted text. Under one name, a copy left by a crash goes with the next run.
    path = private_folder(config.places.data) / "pond-export.jsonl"
    try:
        path.touch(0o600)
        done = run_pond(config, "copy", "--from", "@", "--to", str(path))
        if done.returncode:
            raise failure(done)
        yield path
    finally:
        path.unlink(missing_ok=True)
