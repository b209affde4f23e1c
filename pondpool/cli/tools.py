"""The tools as commands use them: their filters as options, and a way to call them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import click
from msgspec.structs import replace

from pondpool import registry
from pondpool.cli.common import echo
from pondpool.cli.sync import bring_up_to_date
from pondpool.config import load_config
from pondpool.contract import jobs, times
from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Filter, Tool
from pondpool.contract.requests import EVERY, FILTERS, SearchRequest
from pondpool.contract.rows import Noted, SearchAnswer, SessionList
from pondpool.contract.scope import NO_CHATS, Scope
from pondpool.oneshot import run_once
from pondpool.policy.scope import narrow, operator_scope, source_matches
from pondpool.recall import Client, Pipeline, check

Command = TypeVar("Command", bound=Callable[..., None])
N = TypeVar("N", bound=Noted)

# `--help` shows these first, and the other filters as they are declared.
_COMMONEST = ("project", "repo", "agent", "source_agent", "file")
_AGENT = Filter("Only this OpenClaw agent.", name="agent")  # it limits the scope, not the search


class Ask:
    """Asks tools for whole, redacted answers. It brings the archive up to date before the first."""

    def __init__(self, agent: str | None = None) -> None:
        self._config = load_config()
        self._client = Client(name="shell", scope=shell_scope(agent), whole=True)
        self._notes: Sequence[str] | None = None

    def __call__(self, tool: type[Tool[N]], arguments: Mapping[str, Any]) -> N:
        config, client = self._config, self._client
        try:
            request = check(config, tool, arguments, client)
        except RecallError as error:
            raise click.UsageError(error.message) from None
        if self._notes is None:
            self._notes = bring_up_to_date(config)
        return run_once(config, partial(self._answer, request), self._notes)

    async def _answer(self, request: Tool[N], pipeline: Pipeline) -> N:
        is_search = isinstance(request, SearchRequest) and request.needs_vectors
        if is_search and self._config.vector.enabled:
            from pondpool.service.status import all_running

            if not all_running(self._config):  # so nothing else embeds the latest messages
                with suppress(RecallError, OSError):  # the answer's notes say what is missing
                    await pipeline.backend.run(jobs.Embed())
        return await pipeline.rows(request, self._client)


def ask(tool: type[Tool[N]], arguments: Mapping[str, Any], agent: str | None = None) -> N:
    return Ask(agent)(tool, arguments)


def shell_scope(agent: str | None = None) -> Scope:
    """What this command may see: all, unless `--agent` or `pondpool --no-chats` says less."""
    scope = operator_scope(agent=agent)
    is_limited = click.get_current_context().find_root().params.get("no_chats")
    return narrow(scope, replace(NO_CHATS, label="no chats")) if is_limited else scope


def ask_for_window(
    arguments: Mapping[str, Any], agent: str | None, offset: int, limit: int
) -> SearchAnswer | SessionList:
    """Search, and give the sessions from `offset` on."""
    answer = ask(SearchRequest, {**arguments, "limit": offset + limit}, agent)
    if isinstance(answer, SearchAnswer):
        return replace(answer, groups=answer.groups[offset:])
    assert isinstance(answer, SessionList)
    return replace(
        answer, sessions=answer.sessions[offset:], file_actions=answer.file_actions[offset:]
    )


def window_options(command: Command) -> Command:
    command = click.option("--all", "every", is_flag=True, help="Show every session.")(command)
    skip = click.option(
        "--offset", type=click.IntRange(0, EVERY), default=0, help="Skip this many sessions."
    )
    return skip(command)


class When(click.ParamType[str]):
    """A day, a time, or an age such as `3d`, written as the tools take it."""

    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            times.start_of(self.name, str(value))
        except RecallError:
            self.fail(f"give {times.FORMS}")
        return str(value)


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
