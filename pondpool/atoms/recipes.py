"""Atoms of commands that did a job at the first try."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pondpool.atoms.episodes import Episode, ToolStep
from pondpool.atoms.phrasing import as_goal, command_line, sentence
from pondpool.atoms.slots import general_file
from pondpool.work.scripts import Command

_MOST_COMMANDS = 5
_OBVIOUS = re.compile(r"(?:git (?:add|commit|checkout)|mkdir|rm|cp|mv|touch|chmod|p?kill|sed)\b")
_MERE_LOOK = re.compile(r"(?:check|verify|see|show|confirm|inspect)\b")
_PROSE = (".md", ".txt", ".rst")

Recipe = tuple[str, ToolStep]


def recipes_in(episodes: Iterable[Episode]) -> list[Recipe]:
    """Find the recipes. Of similar ones keep that with the most commands, or else the first."""
    best: dict[object, tuple[int, Recipe]] = {}
    for episode in episodes:
        if not episode.objected:
            for topic, commands, recipe in (*_jobs(episode), *_verification(episode)):
                if commands > best.get(topic, (0,))[0]:
                    best[topic] = commands, recipe
    return [recipe for _, recipe in best.values()]


def _jobs(episode: Episode) -> Iterator[tuple[object, int, Recipe]]:
    for request, steps in _requests(episode):
        commands = [command for step in steps for command in _passed(step)]
        is_plain = all(_OBVIOUS.match(each.name) or each.is_query for each in commands)
        if is_plain or len(commands) > _MOST_COMMANDS:
            continue
        if (goal := as_goal(request, commands)) and not _MERE_LOOK.match(goal):
            text = sentence(_setting(commands), goal, f"run {command_line(commands)}")
            yield tuple(command.name for command in commands), len(commands), (text, steps[0])


def _requests(episode: Episode) -> Iterator[tuple[object, Sequence[ToolStep]]]:
    """Yield each description of a job, with the steps that did it."""
    steps = [s for s in episode.steps if s.is_edit or (s.script and s.script.commands)]
    if episode.answered and all(map(_passed, steps)):
        yield episode.prompt, steps
    for step in steps:  # some harnesses have the agent say what each command is for
        yield step.arguments.get("description"), [step]


def _verification(episode: Episode) -> Iterator[tuple[object, int, Recipe]]:
    """Make a recipe of the checks that passed after the last edit, which test such a change."""
    edits = [
        (at, step.path)
        for at, step in enumerate(episode.steps)
        if step.is_edit and step.path and not step.failed and not step.path.endswith(_PROSE)
    ]
    if not edits:
        return
    last, path = edits[-1]
    steps = [step for step in episode.steps[last + 1 :] if any(c.is_check for c in _passed(step))]
    checks = {each.name: each for step in steps for each in _passed(step) if each.is_check}
    if 0 < len(checks) <= _MOST_COMMANDS:
        change = f"{general_file(path)} was changed"
        situation = f"{_setting(list(checks.values()))}, {change}"
        text = sentence(situation, "check that it works", f"run {command_line(checks.values())}")
        yield change, len(checks), (text, steps[0])


def _setting(commands: Sequence[Command]) -> str:
    """Name the program that a recipe needs, since it holds only where that is in use."""
    telling = next((each for each in commands if not _OBVIOUS.match(each.name)), commands[0])
    return f"working with `{telling.name.partition(' ')[0]}`"


def _passed(step: ToolStep) -> tuple[Command, ...]:
    script = step.script
    return script.commands if script and not (step.failed or script.is_program) else ()
