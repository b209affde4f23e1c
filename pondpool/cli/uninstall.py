"""`pondpool uninstall`."""

import click

from pondpool.cli.hosts import Host, host_argument
from pondpool.cli.hosts.plan import carry_out, yes_option


@click.command("uninstall")
@host_argument
@yes_option
def command(host: Host, yes: bool) -> None:
    """Take pondpool out of a host, showing the change first. The archive stays."""
    carry_out(host.uninstall(), yes=yes)
