"""`pondpool backup`"""

from pathlib import Path

import click

from pondpool.backends.choice import require_builtin
from pondpool.cli.common import echo, echo_json, interrupt_on_stop, json_option
from pondpool.cli.sync import bring_up_to_date
from pondpool.config import load_config
from pondpool.contract.layouts.escape import counted
from pondpool.engine.upkeep.backup import backup


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def command(file: Path, as_json: bool) -> None:
    """Copy the archive to a new FILE, even while it is in use. The copy is not redacted.

    To go back to it: stop every pondpool, move the data folder aside, copy FILE into a new one as
    archive.sqlite, and run `pondpool verify`.
    """
    config = load_config()
    require_builtin(config, "backup")
    bring_up_to_date(config)
    interrupt_on_stop()
    made = backup(config, file)
    if as_json:
        echo_json(made)
    else:
        echo(f"Copied {counted(made.sessions, 'session')} to {made.file} ({made.bytes:,} bytes).")
