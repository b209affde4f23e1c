"""Where each coding agent keeps the settings that `install` changes."""

import os
from pathlib import Path

from pondpool.cli.hosts import skill
from pondpool.cli.hosts.mcp_client import NAME, Client, Permission
from pondpool.cli.hosts.plan import Plan, own_program, own_variables
from pondpool.cli.hosts.settings_file import Setting
from pondpool.config import Config
from pondpool.files import xdg_folder
from pondpool.registry.roots import named_folder

_TOOLS = ("pond_search", "pond_get_session", "pond_get_message", "pond_sql")


def _folder(variable: str, below_home: str = "") -> Path:
    return named_folder(os.environ, variable) or Path.home() / below_home


def _claude() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", ".claude")


def _codex() -> Path:
    return _folder("CODEX_HOME", ".codex")


def _opencode() -> Path:
    return xdg_folder(os.environ, "CONFIG") / "opencode"


def _gemini() -> Path:
    return _folder("GEMINI_CLI_HOME") / ".gemini"


def _copilot() -> Path:
    return _folder("COPILOT_HOME", ".copilot")


def _qwen() -> Path:
    return _folder("QWEN_HOME", ".qwen")


def _opencode_entry() -> Setting:
    """opencode merges both files, and the one with comments wins."""
    plain, commented = (
        Setting(_opencode() / file, ("mcp", NAME)) for file in ("opencode.json", "opencode.jsonc")
    )
    is_in_use = commented.get(dict) or (commented.file.exists() and not plain.get(dict))
    return commented if is_in_use else plain


def _allow_list(file: Path, table: str, key: str, prefix: str) -> Permission:
    return Permission(Setting(file, (table, key)), tuple(prefix + tool for tool in _TOOLS))


CLAUDE_CODE = Client(
    "Claude Code",
    lambda: Setting(_folder("CLAUDE_CONFIG_DIR") / ".claude.json", ("mcpServers", NAME)),
    lambda: _claude() / "skills",
    permission=lambda: _allow_list(
        _claude() / "settings.json", "permissions", "allow", f"mcp__{NAME}__"
    ),
)
CODEX = Client(
    "Codex",
    lambda: Setting(_codex() / "config.toml", ("mcp_servers", NAME)),
    lambda: _codex() / "skills",
    defaults={"required": True, "startup_timeout_sec": 60},
    remark="With `required`, Codex waits for the tools, and does not start without them: "
    "run `pondpool uninstall codex` before you remove pondpool.",
)
OPENCODE = Client(
    "opencode",
    _opencode_entry,
    lambda: _opencode() / "skills",
    defaults={"type": "local"},
    has_one_command_list=True,
)
GEMINI_CLI = Client(
    "Gemini CLI",
    lambda: Setting(_gemini() / "settings.json", ("mcpServers", NAME)),
    lambda: _gemini() / "skills",
    permission=lambda: _allow_list(_gemini() / "settings.json", "tools", "allowed", f"mcp_{NAME}_"),
)
COPILOT_CLI = Client(
    "Copilot CLI",
    lambda: Setting(_copilot() / "mcp-config.json", ("mcpServers", NAME)),
    lambda: _copilot() / "skills",
    defaults={"type": "local", "tools": ["*"]},
)
QWEN_CODE = Client(
    "Qwen Code",
    lambda: Setting(_qwen() / "settings.json", ("mcpServers", NAME)),
    lambda: _qwen() / "skills",
    permission=lambda: _allow_list(
        _qwen() / "settings.json", "permissions", "allow", f"mcp__{NAME}__"
    ),
)


class Pi:
    """pi has no MCP client, so it gets a skill that uses the shell."""

    def install(self, config: Config) -> Plan:
        steps = skill.install(self._skills(), skill.for_shell(own_program(config), own_variables()))
        if not steps:
            return Plan([], "pi already has pondpool.")
        reach = "the sessions of every coding agent and project, but no chats"
        [step] = steps
        step = step._replace(
            description=f"{step.description}\nIts commands reach {reach}.", offer=None
        )
        return Plan([step], "Done. New pi sessions can recall past ones.")

    def uninstall(self) -> Plan:
        steps = skill.uninstall(self._skills())
        return Plan(steps, "Done. The archive stays." if steps else "pi does not have pondpool.")

    def _skills(self) -> Path:
        return _folder("PI_CODING_AGENT_DIR", ".pi/agent") / "skills"
