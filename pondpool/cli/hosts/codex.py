"""Codex. tomlkit keeps the comments and the layout of its file."""

import os
import tomllib
from pathlib import Path

import tomlkit

from pondpool.cli.hosts.mcp_client import Client

_CLIENT = Client(
    name="Codex",
    file=lambda: Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "config.toml",
    table="mcp_servers",
    parse=tomllib.loads,
    parse_for_editing=tomlkit.parse,
    spell=tomlkit.dumps,
)
install, uninstall = _CLIENT.install, _CLIENT.uninstall
