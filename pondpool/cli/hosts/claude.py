"""Claude Code, for all of a user's projects."""

import json
import os
from pathlib import Path

from pondpool.cli.hosts.mcp_client import Client


def _parse(text: str) -> object:
    return json.loads(text) if text.strip() else {}


_CLIENT = Client(
    name="Claude Code",
    file=lambda: Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json",
    table="mcpServers",
    parse=_parse,
    parse_for_editing=_parse,
    spell=lambda document: json.dumps(document, indent=2, ensure_ascii=False) + "\n",
)
install, uninstall = _CLIENT.install, _CLIENT.uninstall
