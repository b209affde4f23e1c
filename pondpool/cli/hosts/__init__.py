"""The hosts that pondpool can be wired into."""

from typing import Protocol

import click

from pondpool.cli.hosts import mcp_client, openclaw, service
from pondpool.cli.hosts.plan import Plan
from pondpool.config import Config


class Host(Protocol):
    """Plans the changes that add pondpool to a host or take it out, and makes none of them."""

    def install(self, config: Config) -> Plan: ...

    def uninstall(self) -> Plan: ...


_HOSTS: dict[str, Host] = {
    "openclaw": openclaw,
    "claude": mcp_client.CLAUDE_CODE,
    "codex": mcp_client.CODEX,
    "service": service,
}

host_argument = click.argument(
    "host", type=click.Choice(list(_HOSTS)), callback=lambda _context, _option, name: _HOSTS[name]
)
