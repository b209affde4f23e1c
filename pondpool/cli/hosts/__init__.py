"""A module for each host, whose `install(config)` and `uninstall()` return a `Plan`."""

import importlib
from types import ModuleType

import click


def _load(_context: click.Context, _parameter: click.Parameter, name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


host_argument = click.argument(
    "host", type=click.Choice(["openclaw", "claude", "codex", "service"]), callback=_load
)
