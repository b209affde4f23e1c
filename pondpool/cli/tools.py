"""The tools as commands use them: their filters as options, and a way to call them."""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from pondpool import registry
from pondpool.cli.common import echo
from pondpool.cli.sync import bring_up_to_date
from pondpool.config import load_config
from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Filter, Tool
from pondpool.contract.requests import FILTERS
from pondpool.contract.rows import Noted
from pondpool.contract.times import as_iso
from pondpool.oneshot import run_once
from pondpool.policy.scope import operator_scope, source_matches
from pondpool.recall import Client, check

Command = TypeVar("Command", bound=Callable[..., None])
N = TypeVar("N", bound=Noted)

# `--help` shows these first, and the other filters as they are declared.
_COMMONEST = ("project", "repo", "agent", "source_agent", "file")
_AGENT = Filter("Only this OpenClaw agent.", name="agent")  # it limits the scope, not the search
_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def ask(tool: type[Tool[N]], arguments: Mapping[str, Any], agent: str | None = None) -> N:
    """Bring the archive up to date, and give the tool's whole answer, redacted."""
    config = load_config()
    client = Client(name="shell", scope=operator_scope(agent=agent), whole=True)
    try:
        request = check(config, tool, arguments, client)
    except RecallError as error:
        raise click.UsageError(error.message) from None
    notes = bring_up_to_date(config)
    return run_once(config, lambda pipeline: pipeline.rows(request, client), notes)


class When(click.ParamType[str]):
    """A day, a time, or an age such as `3d`, written as the tools take it."""

    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from datetime import date, datetime, timedelta

        text = str(value).strip()
        if age := re.fullmatch(r"(\d{1,6})([mhdwy])", text):
            return as_iso(max(int(time.time() - int(age[1]) * _SECONDS[age[2]]), 0) * 1000)
        if text in _DAYS_AGO:
            return str(date.today() - timedelta(days=_DAYS_AGO[text]))
        try:
            datetime.fromisoformat(text)
        except ValueError:
            self.fail("give a day (2026-03-02, today, yesterday), a time, or an age (90m, 3d, 2w)")
        return text


def _note_a_slip(_: click.Context, __: click.Parameter, source: str | None) -> str | None:
    """It is no error, as a pond may hold harnesses that pondpool does not know."""
    if source and not source_matches(registry.HARNESSES, source):
        from difflib import get_close_matches

        for meant in get_close_matches(source.lower(), registry.HARNESSES, n=1, cutoff=0.7):
            echo(f"warning: --source {source}: did you mean {meant}?", err=True)
    return source


def filter_options(*, for_search: bool) -> Callable[[Command], Command]:
    """Add an option for each filter. The command gets it under the filter's name."""
    declared = {each.name: each for each in (*FILTERS, _AGENT)}
    filters = [declared.pop(name) for name in _COMMONEST]
    filters += [each for each in declared.values() if not each.search_only]
    filters += [each for each in declared.values() if each.search_only and for_search]

    def decorate(command: Command) -> Command:
        for each in reversed(filters):
            command = click.option(
                *each.flags or [f"--{each.name.replace('_', '-')}"],
                each.name,
                help=each.description if each.help is None else each.help,
                **_option_kind(each),
            )(command)
        return command

    return decorate


def _option_kind(declared: Filter) -> dict[str, Any]:
    if declared.name == "source_agent":
        return {"callback": _note_a_slip}
    if declared.type == "boolean":
        return {"is_flag": True, "default": None}
    if declared.choices:
        return {"type": click.Choice(declared.choices)}
    return {"type": When() if declared.time else int if declared.type == "integer" else str}
