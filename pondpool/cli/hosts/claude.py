"""Claude Code, for all of a user's projects."""

import json
import os
from pathlib import Path

from pondpool.cli.hosts.mcp_client import Client

_CLIENT = Client(
    name="Claude Code",
    file=lambda: Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json",
    table="mcpServers",
    parse=lambda text: json.loads(text) if text.strip() else {},
    spell=lambda document: json.dumps(document, indent=2, ensure_ascii=False) + "\n",
)
install, uninstall = _CLIENT.install, _CLIENT.uninstall
