"""How a one-shot command gets its answers: in this process where it can, through a pool if not."""

from collections.abc import Callable, Mapping

import click

from pondpool.backends.choice import choose
from pondpool.cli.common import echo
from pondpool.cli.progress import show_progress
from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import IMPORTING, noting_absence, partial_note, with_notes
from pondpool.contract.reports import SyncReport
from pondpool.contract.requests import Request, SqlRequest
from pondpool.contract.rows import Answer
from pondpool.contract.scope import EVERYTHING, Scope

_MOST_WARNINGS = 3
_NOT_SYNCED = partial_note("importing has stopped; `pondpool sync` says why")

Follow = Callable[[Answer], Request | None]
"""Given an answer, the request for its next page."""


def request_for(config: Config, tool: str, arguments: Mapping[str, object]) -> Request:
    from pondpool.recall import Steps  # here, as `pondpool sync` has no use for it

    steps = Steps(config)
    try:
        return steps.parse(tool, arguments, gateway=False)
    except RecallError as error:
        raise click.UsageError(steps.redacted(error).message) from None


def ask(
    config: Config, request: Request, scope: Scope = EVERYTHING, follow: Follow = lambda _: None
) -> list[Answer]:
    """Bring the archive up to date, then return the redacted answer and those that follow it."""
    from pondpool.recall import Steps

    steps = Steps(config)
    try:
        caveats = bring_up_to_date(config)
        with noting_absence(caveats):
            if choose(config).mode == "builtin":
                answers = _ask_engine(config, request, scope, follow)
            else:
                answers = _ask_pool(config, request, scope, follow)
    except RecallError as error:
        raise steps.redacted(error) from None
    return [steps.redact(request, with_notes(answer, *caveats)) for answer in answers]


def import_news(config: Config, *, wait: bool) -> SyncReport:
    """Without `wait`, return at once if another process is importing."""
    if (mode := choose(config).mode) != "builtin":
        from pondpool.backends.pond.sync import sync_once

        return sync_once(config, mode, wait=wait)

    from pondpool.engine.sync import sync

    with show_progress("Importing") as progress:
        return sync(config, wait=wait, progress=progress)


def bring_up_to_date(config: Config) -> list[str]:
    """Sync, and give the notes for answers if that fell short: it is no reason to withhold them."""
    if choose(config).mode == "url":
        return []
    try:
        report = import_news(config, wait=False)
    except (RecallError, OSError) as error:
        echo(f"warning: the archive is not up to date: {error}", err=True)
        return [_NOT_SYNCED]
    for problem in report.problems[:_MOST_WARNINGS]:
        echo(f"warning: {problem}", err=True)
    if more := report.problems[_MOST_WARNINGS:]:
        echo(f"warning: {len(more)} more like these; see `pondpool doctor`", err=True)
    if any(problem.stops_all for problem in report.problems):
        return [_NOT_SYNCED]
    if report.blocked_by:
        return [partial_note(report.blocked_by.stale_reason)]
    return [IMPORTING] if report.unfinished else []


def _ask_engine(config: Config, first: Request, scope: Scope, follow: Follow) -> list[Answer]:
    if isinstance(first, SqlRequest):
        from pondpool.engine.sql.child import sql_in_child

        return [sql_in_child(config, first, scope)]

    from pondpool.engine.engine import Engine

    engine = Engine(config)
    answers = [engine.answer(first, scope)]
    while request := follow(answers[-1]):
        answers.append(engine.answer(request, scope))
    return answers


def _ask_pool(config: Config, first: Request, scope: Scope, follow: Follow) -> list[Answer]:
    import trio

    from pondpool.service.app import open_recall

    async def ask_all() -> list[Answer] | RecallError:
        async with open_recall(config) as recall:
            try:
                await recall.autosync.wait_for_first_sync()
                answers = [await recall.backend.answer(first, scope, client="shell")]
                while request := follow(answers[-1]):
                    answers.append(await recall.backend.answer(request, scope, client="shell"))
            except RecallError as error:
                return error  # raised here, it would leave the nurseries wrapped in groups
        return answers

    if isinstance(outcome := trio.run(ask_all), RecallError):
        raise outcome
    return outcome
