"""`pondpool restore`"""

import shlex
from pathlib import Path

import click

from pondpool.backends.choice import require_builtin
from pondpool.cli.common import echo, echo_json, interrupt_on_stop, json_option
from pondpool.cli.sync import bring_up_to_date
from pondpool.config import load_config
from pondpool.contract.layouts.escape import counted
from pondpool.engine.upkeep.restore import restore


@click.command("restore")
@click.argument("session_id", metavar="ID")
@click.option(
    "--to",
    "folder",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Files go below it as they lay below the harness's own folder.",
)
@click.option("--all-generations", is_flag=True, help="Also the versions that were rewritten.")
@json_option
def command(session_id: str, folder: Path, all_generations: bool, as_json: bool) -> None:
    """Write a session back in its harness's own form, unredacted. It never overwrites.

    Its side files and subagents come too, and any session that it continues.
    """
    config = load_config()
    require_builtin(config, "restore")
    bring_up_to_date(config)
    interrupt_on_stop()
    restored = restore(config, session_id, folder, all_generations=all_generations)
    if as_json:
        echo_json(restored)
        return
    for file in restored.files:
        echo(file)
    if restored.kept:
        echo(f"Left as they were: {counted(len(restored.kept), 'other file')}.", err=True)
    for gap in restored.missing:
        echo(f"warning: {gap}", err=True)
    if restored.commands:
        echo(f"To load it into {restored.harness}, run this in the session's folder:", err=True)
    for words in restored.commands:
        echo(f"  {shlex.join(words)}", err=True)
    if earlier := restored.earlier_generations:
        echo(f"--all-generations adds {counted(earlier, 'earlier version')}.", err=True)
