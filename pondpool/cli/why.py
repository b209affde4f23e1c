"""`pondpool why`"""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice, zip_longest
from operator import attrgetter
from pathlib import Path

import click
from msgspec import Struct
from msgspec.structs import replace

from pondpool.backends.choice import require_builtin
from pondpool.cli import git, output, screen
from pondpool.cli.common import echo_json, json_option
from pondpool.cli.git import LocalCommit, SourceLine
from pondpool.cli.tools import Ask
from pondpool.config import load_config
from pondpool.contract.layouts.escape import counted
from pondpool.contract.notes import is_partial
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import HitGroup, SearchAnswer, Session, SessionList
from pondpool.contract.times import as_iso
from pondpool.policy.redaction import Redactor
from pondpool.recall import shapes

_PLACE = re.compile(r"(.+?):(\d{1,9})(?::\d+)?:?")  # as editors, compilers and grep write it
_HASH = re.compile("[0-9a-fA-F]{7,64}")
_TELLING = 12  # letters and digits: a line with fewer, such as `return nil`, is anywhere
_MOST_LINES = 16
_MOST_SESSIONS = 3
_LINE_CHARS = 500
_AROUND = 2  # lines
_CLOCKS_DIFFER_MS = 60_000


class _Trace(Struct, frozen=True):
    """What is known of where a line or a commit came from."""

    commit: LocalCommit | None
    makers: tuple[Session, ...]
    """The sessions in which git reported the commit."""
    edits: SearchAnswer
    """Each group's `matched` counts the lines that its session wrote, of `searchable`."""


@click.command("why")
@click.argument("target", metavar="FILE:LINE|COMMIT")
@json_option
def command(target: str, as_json: bool) -> None:
    """Find the session behind a line or a commit, with the prompt and the reasoning that led there.

    A commit is traced by the lines that it added, so it may have been made by hand, or rebased.
    """
    config = load_config()
    require_builtin(config, "why")
    place = _PLACE.fullmatch(target)
    if place:
        commit, attempts = _line_at(Path(place[1]), int(place[2]))
    else:
        commit, attempts = _lines_of(target)
    ask = Ask()
    sha = commit.sha if commit else None if place else target
    made = ask(SearchRequest, {"commit": sha}) if sha else None
    answers = (_writers(ask, lines, commit) for lines in attempts)
    first = next(answers)
    edits = next((each for each in chain([first], answers) if each.groups), first)
    if commit:
        commit = replace(commit, subject=Redactor(config.redaction.patterns).redact(commit.subject))
    makers = made.sessions if isinstance(made, SessionList) else ()
    notes = tuple(dict.fromkeys((*edits.notes, *(made.notes if made else ()))))
    trace = _Trace(commit, makers, replace(edits, notes=notes))
    if as_json:
        echo_json(_as_json(trace))
    else:
        screen.show(_lines(trace), notes)


def _line_at(file: Path, number: int) -> tuple[LocalCommit | None, list[list[SourceLine]]]:
    """A line's commit, and the texts to try. A line such as `}` is told by its neighbours."""
    lines = file.read_text("utf-8-sig", errors="replace").removesuffix("\n").split("\n")
    if not 1 <= number <= len(lines):
        raise click.UsageError(f"{output.plain(str(file))} has {counted(len(lines), 'line')}")
    commit, path = git.blame(file.resolve(), number)
    own = lines[number - 1]
    above, below = (
        lines[max(number - 1 - _AROUND, 0) : number - 1],
        lines[number : number + _AROUND],
    )
    texts = ["\n".join([own, *below]), "\n".join([*above, own])]
    texts.insert(0 if _is_telling(own) else len(texts), own)
    return commit, [[SourceLine(path or file.name, text)] for text in texts]


def _lines_of(name: str) -> tuple[LocalCommit | None, list[list[SourceLine]]]:
    """A commit, and its longest added lines, from each of its files in turn."""
    commit = git.find_commit(name, Path())
    if commit is None:
        if _HASH.fullmatch(name):  # the archive may know it, though this folder does not
            return None, [[]]
        given = output.plain(name)
        lack = "give its line too, as FILE:LINE" if Path(name).is_file() else "no such commit here"
        raise click.UsageError(f"{given}: {lack}")
    telling = (line for line in git.added_lines(commit, Path()) if _is_telling(line.text))
    by_file = [
        sorted(dict.fromkeys(lines), key=lambda line: -len(line.text.strip()))
        for _, lines in groupby(telling, attrgetter("path"))
    ]
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_file)))
    return commit, [list(islice(in_turn, _MOST_LINES))]


def _is_telling(text: str) -> bool:
    return sum(map(str.isalnum, text)) >= _TELLING


def _writers(ask: Ask, lines: list[SourceLine], commit: LocalCommit | None) -> SearchAnswer:
    """The sessions that last wrote these lines before the commit, by how many each wrote."""
    until = as_iso(commit.time + _CLOCKS_DIFFER_MS) if commit else None
    found: dict[str, HitGroup] = {}
    notes: list[str] = []
    for answer in (_last_edit(ask, line, until) for line in lines):
        notes += (note for note in answer.notes if is_partial([note]))
        for group in answer.groups:
            known = found.get(name := group.session.session_id)
            shown = known or replace(group, hits=group.hits[:1], matched=0)
            found[name] = replace(shown, matched=shown.matched + 1)
    groups = sorted(found.values(), key=lambda group: -group.matched)
    matched = sum(group.matched for group in groups)
    return SearchAnswer(tuple(groups[:_MOST_SESSIONS]), matched, len(lines), notes=tuple(notes))


def _last_edit(ask: Ask, line: SourceLine, until: str | None) -> SearchAnswer:
    answer = SearchAnswer((), 0, 0)
    text = line.text[:_LINE_CHARS]
    arguments = {"written": text, "to_date": until, "sort_by": "recency", "limit": 1}
    # Text that is plainly itself may have been moved here, from another file.
    files = [line.path, None] if _is_telling(text) else [line.path]
    for file in files if any(map(str.isalnum, text)) else ():
        found = ask(SearchRequest, {**arguments, "file": file})
        assert isinstance(found, SearchAnswer)
        if (answer := found).groups:
            break
    return answer


def _as_json(trace: _Trace) -> shapes.Json:
    commit = trace.commit
    return {
        "commit": commit
        and {"sha": commit.sha, "time": as_iso(commit.time), "subject": commit.subject},
        "made_in": shapes.sessions(SessionList(trace.makers, len(trace.makers)))["sessions"],
        "lines_tried": trace.edits.searchable,
        "lines_by_session": {
            group.session.session_id: group.matched for group in trace.edits.groups
        },
        **shapes.hits(trace.edits, by_time=False),
    }


def _lines(trace: _Trace) -> Iterator[str]:
    if commit := trace.commit:
        when = output.local_time(commit.time)
        sha = click.style(commit.sha[:12], fg="yellow")
        yield f"{sha}  {when}  {output.plain(commit.subject)}\n"
    edits, makers = trace.edits, {session.session_id: session for session in trace.makers}
    for group in edits.groups:
        share = f"{group.matched} of the {edits.searchable} lines that were tried"
        wrote = "Wrote it" if edits.searchable == 1 else f"Wrote {share}"
        is_maker = makers.pop(group.session.session_id, None) is not None
        yield f"{wrote}, and made the commit:" if is_maker else f"{wrote}:"
        yield from output.hit_lines(replace(edits, groups=(group,)))
    for session in makers.values():
        yield "Made the commit:"
        yield from output.session_heading(session)
        yield from output.resume_lines(session, indent="  ")
    if not (edits.groups or trace.makers):
        yield "No archived session wrote this: it came from a person, a script or another machine."
