"""`pondpool install`."""

import click

from pondpool.cli.common import echo
from pondpool.cli.hosts import Host, host_argument
from pondpool.cli.hosts.plan import carry_out, yes_option
from pondpool.config import load_config
from pondpool.engine.vectors import download


@click.command("install")
@host_argument
@click.option(
    "--without",
    type=click.Choice(["permission", "skill"]),
    multiple=True,
    help="Leave out a coding agent's leave to call the tools unasked, or its skill.",
)
@yes_option
def command(host: Host, without: tuple[str, ...], yes: bool) -> None:
    """Wire pondpool into a host, showing the change first.

    openclaw gets the plugin, and a coding agent the MCP server and a skill (pi only the skill).
    service starts `pondpool serve` at each login. Run it again after an upgrade or a move.
    """
    config = load_config()
    plan = host.install(config)
    steps = [step for step in plan.steps if step.offer not in without]
    carry_out(plan._replace(steps=steps), yes=yes)
    has_pond = config.pond.url or config.pond.mode == "managed"
    if not (config.vector.enabled or has_pond):
        echo(f"\nOptional: {download.offer()}.")
