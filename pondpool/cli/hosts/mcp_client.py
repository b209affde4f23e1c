"""Give a coding agent pondpool's MCP server, leave to call it, and a skill."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from pondpool.cli.hosts import skill
from pondpool.cli.hosts.plan import Plan, Step, own_program, own_variables
from pondpool.cli.hosts.settings_file import Setting
from pondpool.config import Config

NAME = "pondpool"


class Permission(Struct, frozen=True):
    """A list of the tools that a client calls without asking, and its names for ours."""

    setting: Setting
    rules: tuple[str, ...]


class Client(Struct, frozen=True):
    """An MCP client, known by where and how its settings name a server."""

    name: str
    entry: Callable[[], Setting]
    skills: Callable[[], Path]
    defaults: Mapping[str, object] = field(default_factory=dict)
    """More keys of the entry. A value that the user gave one of them stays."""
    remark: str | None = None
    permission: Callable[[], Permission] | None = None
    has_one_command_list: bool = False
    """`command` holds the arguments too, and the variables are under `environment`."""

    def install(self, config: Config) -> Plan:
        steps = [*self._register(own_program(config)), *self._permit()]
        steps += skill.install(self.skills(), skill.for_tools())
        if not steps:
            return Plan([], f"{self.name} already has pondpool.")
        return Plan(steps, f"Done. New {self.name} sessions can recall past ones.")

    def uninstall(self) -> Plan:
        entry, steps = self.entry(), []
        if entry.get(dict) is not None:
            steps.append(Step(f"In {entry.file}, remove {entry}", lambda: entry.set(None)))
        steps += [*self._revoke(), *skill.uninstall(self.skills())]
        if not steps:
            return Plan([], f"{self.name} does not have pondpool.")
        return Plan(steps, "Done. The archive stays.")

    def _register(self, program: Path) -> list[Step]:
        """What the user added to an earlier entry stays: scope flags, above all."""
        setting = self.entry()
        entry: dict[str, Any] = setting.get(dict) or {}
        is_joined = self.has_one_command_list
        given = setting.below("command" if is_joined else "args").get(list) or []
        flags = given[given.index("mcp") + 1 :] if "mcp" in given else []
        wanted: dict[str, Any] = {"command": str(program), "args": ["mcp", *flags]}
        if is_joined:
            wanted = {"command": [str(program), "mcp", *flags]}
        wanted |= {key: value for key, value in self.defaults.items() if key not in entry}
        shown = dict(wanted)
        if variables := own_variables():
            key = "environment" if is_joined else "env"
            shown[key] = variables  # the others may be secrets
            wanted[key] = (setting.below(key).get(dict) or {}) | variables
        if entry | wanted == entry:
            return []
        lines = [setting.below(key).shown(value) for key, value in shown.items()]
        lines += filter(None, (self.remark, self._scope(flags)))
        description = "\n".join([f"In {setting.file}, set:", *lines])
        return [Step(description, lambda: setting.set(entry | wanted))]

    def _scope(self, flags: Sequence[object]) -> str:
        if flags:
            return f"{self.name} will reach what its flags allow: {shlex.join(map(str, flags))}"
        return (
            f"{self.name} will reach the sessions of every coding agent and project, but no chats "
            'from messaging channels. To give it those, add "--chats" after "mcp".'
        )

    def _permit(self) -> list[Step]:
        if self.permission is None:
            return []
        allowed = self.permission()
        setting, rules = allowed.setting, allowed.rules

        def missing() -> list[str]:
            present = setting.get(list) or []
            return [rule for rule in rules if rule not in present]

        description = (
            f"In {setting.file}, add to {setting}: {', '.join(missing())}\n"
            f"{self.name} will call these read-only tools without asking, which scripts need."
        )
        step = Step(
            description, lambda: setting.set([*(setting.get(list) or []), *missing()]), "permission"
        )
        return [step] if missing() else []

    def _revoke(self) -> list[Step]:
        if self.permission is None:
            return []
        allowed = self.permission()
        setting = allowed.setting

        def others() -> list[object]:
            return [rule for rule in setting.get(list) or [] if rule not in allowed.rules]

        description = f"In {setting.file}, take pondpool's tools out of {setting}"
        step = Step(description, lambda: setting.set(others() or None))
        return [] if others() == (setting.get(list) or []) else [step]
