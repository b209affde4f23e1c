"""`pondpool verify`"""

import click
from msgspec.structs import asdict

from pondpool.backends.choice import require_builtin
from pondpool.cli.common import echo, echo_json, json_option, show_progress
from pondpool.config import load_config
from pondpool.contract.layouts.escape import counted
from pondpool.engine.upkeep.verify import verify


@click.command("verify")
@click.option(
    "--rebuild",
    is_flag=True,
    help="Build the catalog and the index anew, under this pondpool's redaction patterns alone.",
)
@json_option
@click.pass_context
def command(ctx: click.Context, rebuild: bool, as_json: bool) -> None:
    """Check every checksum, and repair what can be. Exits 1 if damage remains."""
    config = load_config()
    require_builtin(config, "verify")
    with show_progress("Verifying") as progress:
        verdict = verify(config, rebuild=rebuild, progress=progress)
    if as_json:
        echo_json({"ok": not verdict.faults, **asdict(verdict)})
    else:
        for repair in verdict.repaired:
            echo(f"repaired: {repair}")
        for fault in verdict.faults:
            echo(f"error: {fault}", err=True)
        if not verdict.faults:
            checked = (
                f"{counted(verdict.blocks, 'block')} of {counted(verdict.sessions, 'session')}"
            )
            echo(f"Checked {checked}: all is sound.")
    ctx.exit(1 if verdict.faults else 0)
