"""Register pondpool in an MCP client's settings file, leaving all else in it as it is.

The file is edited, not the client's CLI called: editors and desktop apps come without one.
"""

import json
import os
import shlex
import tomllib
from collections.abc import Callable, MutableMapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from pondpool.cli.hosts.plan import Plan, Step, failure, own_program, own_variables, rewrite
from pondpool.config import Config
from pondpool.files import NotUtf8, read_text
from pondpool.registry import HARNESSES
from pondpool.registry.roots import named_folder

_NAME = "pondpool"

Document = MutableMapping[str, Any]


class Client(NamedTuple):
    """An MCP client, known by its settings file and that file's syntax."""

    name: str
    file: Callable[[], Path]
    table: str
    """Where the file lists MCP servers."""
    parse: Callable[[str], Any]
    parse_for_editing: Callable[[str], Any]
    spell: Callable[[Document], str]

    def install(self, config: Config) -> Plan:
        """What the user added to an earlier entry stays: scope flags, above all."""
        entry = self._entry() or {}
        wanted: dict[str, Any] = {"command": str(own_program(config))}
        if "mcp" not in entry.get("args", ()):
            wanted["args"] = ["mcp"]
        if variables := own_variables():
            wanted["env"] = {**entry.get("env", {}), **variables}
        if all(entry.get(key) == value for key, value in wanted.items()):
            return Plan([], f"{self.name} already has pondpool.")
        shown = wanted | ({"env": variables} if variables else {})
        lines = [f"{self.table}.{_NAME}.{key} = {json.dumps(shown[key])}" for key in shown]
        arguments = wanted.get("args") or entry["args"]
        step = Step(
            "\n".join([f"In {self.file()}, set:", *lines, self._scope(arguments)]),
            lambda: self._save({**entry, **wanted}),
        )
        return Plan([step], f"Done. New {self.name} sessions can recall past ones.")

    def uninstall(self) -> Plan:
        if self._entry() is None:
            return Plan([], f"{self.name} does not have pondpool.")
        step = Step(
            f"In {self.file()}, remove {self.table}.{_NAME}",
            lambda: self._save(None),
        )
        return Plan([step], "Done. The archive stays.")

    def _scope(self, arguments: Sequence[str]) -> str:
        if flags := arguments[arguments.index("mcp") + 1 :]:
            return f"{self.name} will reach what its flags allow: {shlex.join(map(str, flags))}"
        return (
            f"{self.name} will reach the sessions of every coding agent and project, but no chats "
            'from messaging channels. To give it those, add "--chats" to args.'
        )

    def _entry(self) -> Document | None:
        entry: Document | None = self._parse(self._read()).get(self.table, {}).get(_NAME)
        return entry

    def _save(self, entry: Document | None) -> None:
        text = self._read()  # afresh: the client may have written since the question
        expected, document = self._parse(text), self.parse_for_editing(text)
        for each in (expected, document):
            if entry is not None:
                each.setdefault(self.table, {})[_NAME] = entry
            elif list(each.get(self.table, ())) == [_NAME]:
                del each[self.table]
            else:
                each.get(self.table, {}).pop(_NAME, None)
        edited = self.spell(document)
        if self._parse(edited) != expected:
            raise failure(f"{self.file()} is laid out too unusually to edit; change it by hand")
        rewrite(self.file(), edited)

    def _read(self) -> str:
        try:
            return read_text(self.file())
        except FileNotFoundError:
            return ""
        except NotUtf8 as error:
            raise failure(str(error)) from None

    def _parse(self, text: str) -> Document:
        try:
            document: Document = self.parse(text)
        except (ValueError, RecursionError) as error:
            raise failure(f"{self.file()} is not valid: {error}; mend it first") from None
        table = document
        for key in (self.table, _NAME, "env", ""):
            if not isinstance(table, dict):
                raise failure(f"{self.file()}: {self.table} is not a table of servers; mend it")
            table = table.get(key, {})
        return document


def _parse_json(text: str) -> object:
    return json.loads(text) if text.strip() else {}


CLAUDE_CODE = Client(
    name="Claude Code",
    file=lambda: (named_folder(os.environ, "CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json",
    table="mcpServers",
    parse=_parse_json,
    parse_for_editing=_parse_json,
    spell=lambda document: json.dumps(document, indent=2, ensure_ascii=False) + "\n",
)
CODEX = Client(
    name="Codex",
    file=lambda: HARNESSES["codex"].roots.find(os.environ)[0] / "config.toml",
    table="mcp_servers",
    parse=tomllib.loads,
    parse_for_editing=tomlkit.parse,  # which keeps the file's comments and layout
    spell=tomlkit.dumps,
)
