"""The options by which `search` and `session` choose what to look at."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from pondpool.cli.common import echo
from pondpool.config.settings import HarnessName
from pondpool.contract.times import as_iso
from pondpool.policy.scope import source_matches

Command = TypeVar("Command", bound=Callable[..., None])

_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_DAYS_AGO = {"today": 0, "yesterday": 1}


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
    if source and not source_matches(get_args(HarnessName), source):
        from difflib import get_close_matches

        for meant in get_close_matches(source.lower(), get_args(HarnessName), n=1, cutoff=0.7):
            echo(f"warning: --source {source}: did you mean {meant}?", err=True)
    return source


def session_filters(command: Command) -> Command:
    """Each option's name is that of the `pond_search` parameter that it fills, but for `agent`."""
    options = [
        click.option("--project", help="Part of a session key or working directory."),
        click.option("--repo", help="A repository's name or path."),
        click.option("--agent", help="Only this OpenClaw agent."),
        click.option(
            "--source",
            "--source-agent",
            "source_agent",
            callback=_note_a_slip,
            help="openclaw, claude-code, codex, pi or opencode.",
        ),
        click.option("--file", help="Only where this file was read or changed."),
        click.option(
            "--since",
            "--from-date",
            "from_date",
            type=When(),
            help="A local day, a time, or an age such as 3d.",
        ),
        click.option("--until", "--to-date", "to_date", type=When(), help="Likewise; inclusive."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
