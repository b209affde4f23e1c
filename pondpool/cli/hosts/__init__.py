"""The hosts that pondpool can be wired into."""

from typing import Protocol

import click

from pondpool.cli.hosts import coding_agents, openclaw, service
from pondpool.cli.hosts.plan import Plan
from pondpool.config import Config


class Host(Protocol):
    """Plans the changes that add pondpool to a host or take it out, and makes none of them."""

    def install(self, config: Config) -> Plan: ...

    def uninstall(self) -> Plan: ...


_HOSTS: dict[str, Host] = {
    "openclaw": openclaw,
    "claude": coding_agents.CLAUDE_CODE,
    "codex": coding_agents.CODEX,
    "opencode": coding_agents.OPENCODE,
    "pi": coding_agents.Pi(),
    "gemini": coding_agents.GEMINI_CLI,
    "copilot": coding_agents.COPILOT_CLI,
    "qwen": coding_agents.QWEN_CODE,
    "service": service,
}

_BY_SOURCE = {
    "claude-code": "claude",
    "gemini-cli": "gemini",
    "copilot-cli": "copilot",
    "qwen-code": "qwen",
}


class _HostChoice(click.Choice):  # type: ignore[type-arg, unused-ignore]
    """A host, by the name of its program or of its source."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Host:
        return _HOSTS[super().convert(_BY_SOURCE.get(value, value), param, ctx)]


host_argument = click.argument("host", type=_HostChoice(list(_HOSTS)))
