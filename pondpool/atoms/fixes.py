"""Atoms of an error and its fix."""

import re
from itertools import takewhile
from operator import eq

import msgspec

from pondpool.atoms.episodes import ToolStep
from pondpool.atoms.phrasing import as_goal, command_line, sentence, shortened
from pondpool.atoms.retries import Failure
from pondpool.atoms.slots import general, general_file, share_names
from pondpool.work.prompts import sentences
from pondpool.work.scripts import Script

_MOST_LINES = 2
_MOST_CHARS = 110
_CONTEXT_WORDS = 3
_MOST_REMEDIES = 3
_DIAGNOSIS = re.compile(
    r"(?i)\b(?:(?:issue|problem|cause|reason|error) (?:is|was)|because|caused by|needs? to|missing"
    r"|due to|does ?n[o']t|is ?n[o']t|requires?|expects?|instead)\b"
)


def fix_of(failure: Failure) -> str | None:
    if not (failure.retry and failure.is_cured and failure.error):
        return None
    error = shortened(failure.error, 160).rstrip(".")
    if failure.step.script and failure.retry.script:
        return _command_fix(failure, error, failure.step.script, failure.retry.script)
    return _tool_fix(failure, error, failure.retry)


def _command_fix(failure: Failure, error: str, failed: Script, retried: Script) -> str | None:
    if failed.is_program or retried.is_program:
        return None
    before, after = command_line(failed.commands), command_line(retried.commands)
    remedies = _remedies(failure)
    why = _diagnosis(failure)
    # "Edit something" is no advice, and in a long list most steps were not the fix.
    is_vague = remedies and not why and all(each.startswith("edit ") for each in remedies)
    if is_vague or len(remedies) > _MOST_REMEDIES:
        return None
    if remedies:
        again = "run it again" if after in (before, command_line(failed.commands[-1:])) else None
        action = f"{'; '.join(remedies)}; then {again or f'run {after}'}"
    elif before != after and not _differ_in_paths_alone(failed, retried):
        action = f"run {after} instead"
    else:
        return None
    error, action = share_names(error, action)
    requests = failure.step.arguments.get("description"), failure.episode.prompt
    goal = next(filter(None, (as_goal(each, failed.commands) for each in requests)), None)
    return sentence(f'{before} fails with "{error}"', goal or "get it to pass", action, why)


def _differ_in_paths_alone(failed: Script, retried: Script) -> bool:
    old, new = ({word for each in s.commands for word in each.words} for s in (failed, retried))
    return all("/" in word and not word.startswith(("-", "./")) for word in old ^ new)


def _remedies(failure: Failure) -> list[str]:
    """List what changed between the two attempts. Checks and queries change nothing."""
    remedies = []
    for step in failure.between:
        if step.failed:
            continue
        if step.is_edit and step.path:
            change, file = _small_change(step), general_file(step.path)
            remedies.append(f"in {file}, {general(change)}" if change else f"edit {file}")
        elif step.script and not step.script.is_program:
            commands = [c for c in step.script.commands if not (c.is_check or c.is_query)]
            if any(command.is_edit for command in commands):
                remedies.append("edit <FILE>")
            elif commands:
                remedies.append(f"run {command_line(commands)}")
    if any(remedy.startswith("in ") for remedy in remedies):
        remedies = [remedy for remedy in remedies if not remedy.startswith("edit ")]
    return list(dict.fromkeys(remedies))


def _diagnosis(failure: Failure) -> str | None:
    """Find the agent's own account of the cause, between the failure and its first change."""
    for step in (failure.step, *failure.between):
        if step.is_edit:
            break
        for said in sentences(step.remark[:1000]):
            if 25 <= len(said) <= 220 and _DIAGNOSIS.search(said):
                return general(said.replace("**", ""))
    return None


def _tool_fix(failure: Failure, error: str, retry: ToolStep) -> str | None:
    failed = failure.step
    on_same_file = (
        step.tool for step in failure.between if failed.path and step.path == failed.path
    )
    actions = [f"call {tool} on the file" for tool in dict.fromkeys(on_same_file)]
    old, new = failed.arguments, retry.arguments
    changed = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    blamed = [key for key in changed if key in error]
    changes = [_argument_change(key, old.get(key), new.get(key)) for key in blamed or changed]
    if not actions and (failed.is_edit or not 1 <= len(changes) <= _MOST_REMEDIES):
        return None
    again = f"call {failed.tool} again"
    actions.append(again if actions else f"{again}, {', '.join(changes)}")
    situation = f'the {failed.tool} tool fails with "{error}"'
    goal = "change the file" if failed.is_edit else "get the call through"
    return sentence(situation, goal, ", then ".join(actions))


def _argument_change(key: str, old: object, new: object) -> str:
    if new is None:
        return f"without `{key}`"
    value = general(msgspec.json.encode(new).decode()[:200])
    if len(value) <= 40:
        return f"with `{key}: {value}`"
    return f"with `{key}` given" if old is None else f"with another `{key}`"


def _small_change(step: ToolStep) -> str | None:
    """Describe an edit, or return None if it is too large to quote."""
    removed: list[str] = []
    added: list[str] = []
    for change in step.changes if "content" not in step.arguments else ():
        versions = change.old, change.new
        before, after = ([line.strip() for line in text.splitlines()] for text in versions)
        gone, come = set(before) - set(after), set(after) - set(before)
        removed += (line for line in before if line in gone and _is_code(line))
        added += (line for line in after if line in come and _is_code(line))
    old, new = " ".join(removed), " ".join(added)
    if max(len(removed), len(added)) > _MOST_LINES or max(len(old), len(new)) > _MOST_CHARS:
        return None
    if old and new:
        old, new = _around_difference(old, new)
        return f"replace `{old}` with `{new}`"
    return f"add `{new}`" if new else f"remove `{old}`" if old else None


def _around_difference(old: str, new: str) -> tuple[str, str]:
    """Drop the leading words that both have, but for enough to find the place."""
    before, after = old.split(), new.split()
    shared = sum(1 for _ in takewhile(bool, map(eq, before, after)))
    if shared <= _CONTEXT_WORDS + 1:
        return old, new
    start = shared - _CONTEXT_WORDS
    return " ".join(["…", *before[start:]]), " ".join(["…", *after[start:]])


def _is_code(line: str) -> bool:
    return any(map(str.isalnum, line)) and not line.startswith(("# ", "// "))
