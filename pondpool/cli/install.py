"""`pondpool install`."""

import click

from pondpool.cli.hosts import Host, host_argument
from pondpool.cli.hosts.plan import carry_out, yes_option
from pondpool.config import load_config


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
    plan = host.install(load_config())
    steps = [step for step in plan.steps if step.offer not in without]
    carry_out(plan._replace(steps=steps), yes=yes)
