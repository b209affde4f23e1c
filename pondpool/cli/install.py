"""`pondpool install`."""

import click

from pondpool.cli.hosts import Host, host_argument
from pondpool.cli.hosts.plan import carry_out, yes_option
from pondpool.config import load_config


@click.command("install")
@host_argument
@yes_option
def command(host: Host, yes: bool) -> None:
    """Wire pondpool into a host, showing the change first.

    openclaw gets the plugin, claude and codex get the MCP server, and service starts
    `pondpool serve` at each login. Run it again after an upgrade or a move.
    """
    carry_out(host.install(load_config()), yes=yes)
