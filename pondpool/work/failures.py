"""Which later step tries a failed one again, and which failures none got past."""

from collections.abc import Iterable

from pondpool.work.outputs import shows_conflict
from pondpool.work.scripts import tries_again
from pondpool.work.steps import Step

_MOST_OPEN = 20  # each later step is compared with all of them


def is_error(step: Step) -> bool:
    """Whether a step failed at doing something. A `grep` that finds nothing has not."""
    return step.outcome == "failed" and (step.script is None or bool(step.script.commands))


def is_retry(failed: Step, later: Step) -> bool:
    if failed.script and failed.script.commands and later.script:
        return tries_again(failed.script, later.script)
    is_alike = failed.tool == later.tool or bool(failed.changes and later.changes)
    return is_alike and failed.subject == later.subject


def is_remedy(step: Step) -> bool:
    """Whether a step changed something. Checks and queries do not."""
    commands = step.script.commands if step.script else ()
    acts = any(not (command.is_check or command.is_query) for command in commands)
    return step.outcome == "ok" and (acts or bool(step.changes))


def still_open(steps: Iterable[Step]) -> list[Step]:
    """The errors that no later step got past, newest first. A failed retry stands for both."""
    errors: list[Step] = []
    tended: set[Step] = set()
    for step in steps:
        if errors and step.outcome in ("ok", "failed"):
            if is_remedy(step):
                tended.update(errors)
            errors = [
                error
                for error in errors
                if not (is_retry(error, step) or (error in tended and _settles(error, step)))
            ]
        if is_error(step):
            errors = [step, *errors[: _MOST_OPEN - 1]]
    return errors


def _settles(error: Step, later: Step) -> bool:
    """Whether a step of another name shows that an error is gone, as a whole suite's pass does."""
    if not (error.script and later.script and later.outcome == "ok"):
        return False
    if shows_conflict(error.output):
        return any(command.ends_conflict for command in later.script.commands)
    whole = {each.checked for each in later.script.commands if each.is_check and not each.is_narrow}
    failed = {each.checked for each in error.script.commands if each.is_check}
    return bool(failed) and failed <= whole | ({"build"} if "test" in whole else set())
