"""Pair each failure with the later attempt that got past it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from pondpool.atoms.episodes import Episode, ToolStep
from pondpool.atoms.slots import general_error
from pondpool.work.outputs import error_line
from pondpool.work.scripts import tries_again

_COMMAND_PATIENCE = 40
_TOOL_PATIENCE = 5


class Failure(Struct, frozen=True):
    """A step that failed, and what the agent did to get past it."""

    episode: Episode
    step: ToolStep
    error: str
    """The line of output that says why, with slots for its particulars."""
    retry: ToolStep | None = None
    """The next attempt, if that or a later one passed, and the user did not object."""
    between: Sequence[ToolStep] = ()
    is_cured: bool = False
    """No attempt from the next to the passing one had this error."""


def failures_in(episodes: Sequence[Episode]) -> list[Failure]:
    """Find the failures of tools and of commands that do something. An empty grep is none."""
    timeline = [(episode, step) for episode in episodes for step in episode.steps]
    return [
        _follow(episode, step, timeline[at + 1 : at + 1 + _COMMAND_PATIENCE])
        for at, (episode, step) in enumerate(timeline)
        if step.failed and (step.script is None or step.script.commands)
    ]


def _follow(
    episode: Episode, failed: ToolStep, later: Sequence[tuple[Episode, ToolStep]]
) -> Failure:
    error = general_error(error_line(failed.output))
    steps = [step for _, step in later]
    attempts = list(_attempts(failed, steps))
    passed = next((at for at in attempts if not steps[at].failed), None)
    if passed is None or later[passed][0].objected:
        return Failure(episode, failed, error)
    later_errors = (general_error(error_line(steps[at].output)) for at in attempts if at < passed)
    retry = attempts[0]
    return Failure(episode, failed, error, steps[retry], steps[:retry], error not in later_errors)


def _attempts(failed: ToolStep, steps: Sequence[ToolStep]) -> Iterator[int]:
    for at, step in enumerate(steps if failed.script else steps[:_TOOL_PATIENCE]):
        if failed.script and step.script:
            if tries_again(failed.script, step.script):
                yield at
        elif (step.tool, step.path) == (failed.tool, failed.path) and (
            step.path or any(step.arguments.get(key) == v for key, v in failed.arguments.items())
        ):
            yield at
