"""`pondpool import`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import click
from msgspec.structs import asdict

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


@command.command("archive")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--machine",
    metavar="NAME",
    help="What to call that machine.  [default: its host name, or else the file's name]",
)
@click.option("--yes", is_flag=True, help="Erase here what was forgotten there, without asking.")
@json_option
def import_archive(file: Path, machine: str | None, yes: bool, as_json: bool) -> None:
    """Merge in what `pondpool backup` wrote on another machine.

    Nothing is doubled, so it is safe to repeat and to interrupt. What was forgotten here stays
    forgotten. FILE is left as it is.
    """
    from pondpool.cli.forget import erase_companions
    from pondpool.engine.sync import sync
    from pondpool.engine.upkeep import other_archive
    from pondpool.engine.upkeep.merge import merge

    if machine is not None and not (machine.strip() and machine.isprintable()):
        raise click.UsageError("--machine needs a name, such as laptop")
    config = load_config()
    mode = choose(config).mode  # settled first: having an archive would decide a first start
    with other_archive.opened(config, file) as theirs:
        with show_progress("Importing") as progress:
            sync(config, progress=progress)  # so that what this machine has counts as its own
        new = other_archive.new_erasures(config, theirs)
        losses = {archived.session_id: count for archived, count in new.losses.items()}
        erased = losses if yes or not losses or _agrees_to_erase(losses) else {}
        erase_companions(config, set(erased))
        with show_progress("Importing") as progress:
            merged = merge(
                config, theirs, new, machine=machine, erase=erased == losses, progress=progress
            )
        erase_companions(config, set(erased))
    for problem in merged.problems:
        echo(f"warning: {problem}", err=True)
    if as_json:
        echo_json({**asdict(merged), "erased": erased})
        return
    added = f"{counted(merged.messages, 'message')} in {counted(merged.sessions, 'session')}"
    echo(f"Added {added} from {merged.machine}.")
    if erased:
        echo(f"Erased {_extent(erased)}, which had been forgotten there.")
    elif losses:
        echo(f"Left {counted(len(losses), 'session')} as before, unerased and unmerged.")
    if merged.excluded:
        echo(f"archive.exclude_projects kept out {counted(merged.excluded, 'session')}.")
    _hint_at_mode(config, mode)


def _extent(losses: dict[str, int]) -> str:
    return f"{counted(sum(losses.values()), 'message')} from {counted(len(losses), 'session')}"


def _agrees_to_erase(losses: dict[str, int]) -> bool:
    echo("That machine has forgotten history that is still here:", err=True)
    for session_id, count in islice(losses.items(), _MOST_WARNINGS):
        echo(f"  {session_id}  {counted(count, 'message')}", err=True)
    if not sys.stdin.isatty():
        raise click.UsageError(
            f"nothing was imported: add --yes to erase {_extent(losses)} here too, for good"
        )
    return click.confirm(f"Erase {_extent(losses)} here too, for good?", err=True)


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
    _hint_at_mode(config, mode)


def _hint_at_mode(config: Config, mode: str) -> None:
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
