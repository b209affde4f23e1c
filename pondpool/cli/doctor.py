"""`pondpool doctor`"""

import os
from collections.abc import Iterator

import click
from msgspec.structs import asdict

from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.lines import wrapped
from pondpool.config import ConfigError, Places, load_config
from pondpool.contract.layouts.escape import counted
from pondpool.health.checks import Finding, examine

_MARKS = {"ok": ("ok", "green"), "warning": ("warn", "yellow"), "fault": ("FAULT", "red")}


@click.command("doctor")
@json_option
def command(as_json: bool) -> None:
    """Find faults, and print the fix for each.

    It checks the config, sources, archive, index, model or pond, permissions, disk, OpenClaw's
    plugin settings and every running pondpool. It exits 1 on a fault, but not on a warning.
    """
    findings = []
    for check, finding in _findings():
        findings.append({"check": check, **asdict(finding)})
        if not as_json:
            _show(check, finding)
    levels = [finding["level"] for finding in findings]
    faults, warnings = levels.count("fault"), levels.count("warning")
    if as_json:
        echo_json({"ok": not faults, "findings": findings})
    else:
        echo(f"\n{counted(faults, 'fault')}, {counted(warnings, 'warning')}.")
    raise SystemExit(1 if faults else 0)


def _findings() -> Iterator[tuple[str, Finding]]:
    try:
        config = load_config()
    except ConfigError as error:
        fix = f"correct {Places.find(os.environ).config_file}, or the variable that is named"
        yield "config", Finding("fault", str(error), fix)
    else:
        yield from examine(config)


def _show(check: str, finding: Finding) -> None:
    mark, colour = _MARKS[finding.level]
    click.echo(wrapped(f"{mark:<6}{check:<13}", finding.message, fg=colour))
    if finding.fix:
        echo(f"{'fix: ':>19}{finding.fix}")  # on one line, to be pasted
