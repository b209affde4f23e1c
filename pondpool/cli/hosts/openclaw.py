"""OpenClaw, through its own CLI."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pondpool.openclaw
from pondpool.cli.hosts.plan import Plan, Step, own_program, own_variables
from pondpool.cli.hosts.programs import run
from pondpool.config import Config
from pondpool.openclaw import PLUGIN_ID, checkup, host_config, wiring
from pondpool.openclaw.host_config import spell
from pondpool.openclaw.wiring import Changes
from pondpool.registry.roots import openclaw_folder

_NEWER_CONSENT = "--accept-capabilities"
_OLDER_CONSENT = "--dangerously-force-unsafe-install"
_RESTART = "Restart the gateway: openclaw gateway restart"


def install(config: Config) -> Plan:
    host = host_config.read(host_config.config_file(os.environ))
    program = own_program(config)
    is_newer = _NEWER_CONSENT in run(["openclaw", "plugins", "install", "--help"])
    consent = _NEWER_CONSENT if is_newer else _OLDER_CONSENT
    steps = [
        Step(
            f"Install the plugin: openclaw plugins install <its files> --force {consent}\n"
            f"The plugin starts a process, `{program} mcp --gateway`, with node:child_process.\n"
            f"{consent} gives OpenClaw your consent to the plugin, that included.",
            lambda: _install_plugin(consent),
        )
    ]
    heading = "Change OpenClaw's config:"
    changes = wiring.entry_changes(host, str(program)) | wiring.allow_list_changes(host)
    if not is_newer:
        changes |= wiring.subagent_changes(host)
    if checkup.clashes_with_pond(host, openclaw_folder(os.environ)):
        heading = "Disable pond's plugin, whose tool names clash, and carry its settings over:"
        changes |= wiring.takeover_changes(host)
    if changes:
        steps.append(_config_step(heading, changes))

    warnings = [f"{problem} To mend it: {fix}" for problem, fix in wiring.obstacles(host)]
    if wiring.shares_direct_chats(host):
        fix = wiring.SEPARATE_DIRECT_CHATS
        warnings.append(f"{wiring.SHARED_DIRECT_CHATS} If that is not just you: {fix}")
    for name, value in own_variables().items():
        warnings.append(f"To use this archive, the gateway too needs {name}={value}.")
    return Plan(steps, f"Done. {_RESTART}", warnings)


def uninstall() -> Plan:
    host = host_config.read(host_config.config_file(os.environ))
    state = openclaw_folder(os.environ)
    steps = []
    if changes := wiring.removal_changes(host):
        steps.append(_config_step("Change OpenClaw's config:", changes))
    if checkup.is_installed(host, state, PLUGIN_ID):
        arguments = ["openclaw", "plugins", "uninstall", PLUGIN_ID, "--force"]
        description = f"Remove the plugin and its settings: {' '.join(arguments)}"
        steps.append(Step(description, lambda: run(arguments)))
    if not steps:
        return Plan([], "OpenClaw does not have pondpool.")
    outcome = f"Done. The archive stays. {_RESTART}"
    if checkup.is_installed(host, state, "pond") and not checkup.clashes_with_pond(host, state):
        outcome += "\nTo go back to pond's plugin: openclaw plugins enable pond"
    return Plan(steps, outcome)


def _install_plugin(consent: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, PLUGIN_ID)
        folder.mkdir()
        for file in Path(pondpool.openclaw.__file__).parent.iterdir():
            if file.suffix in (".js", ".json"):
                shutil.copyfile(file, folder / file.name)
        run(["openclaw", "plugins", "install", str(folder), "--force", consent])


def _config_step(heading: str, changes: Changes) -> Step:
    lines = [
        f"unset {spell(place)}" if value is None else f"{spell(place)} = {_show(value)}"
        for place, value in changes.items()
    ]
    return Step("\n".join([heading, *lines]), lambda: _change_config(changes))


def _show(value: object) -> str:
    from pondpool.policy.redaction import MASK, Redactor

    if headers := host_config.table_at(value, "headers"):
        value = host_config.merge(value, {"headers": dict.fromkeys(headers, MASK)})
    return Redactor().redact(json.dumps(value, ensure_ascii=False))


def _change_config(changes: Changes) -> None:
    batch = [
        {"path": spell(place), "value": value}
        for place, value in changes.items()
        if value is not None
    ]
    if batch:
        # In a file, because other users can read a program's arguments.
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(batch, file)
            file.flush()
            run(["openclaw", "config", "set", "--batch-file", file.name])
    for place, value in changes.items():
        if value is None:
            run(["openclaw", "config", "unset", spell(place)])
