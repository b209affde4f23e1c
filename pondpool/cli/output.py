"""Rows as the lines that a person reads in a terminal."""

import re
import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import zip_longest

import click

from pondpool.backends.choice import choose
from pondpool.cli import screen
from pondpool.cli.common import echo_json, for_terminal
from pondpool.config import load_config
from pondpool.contract.ids import short_id
from pondpool.contract.layouts import calls
from pondpool.contract.layouts.escape import counted, one_line
from pondpool.contract.layouts.search import absence
from pondpool.contract.layouts.transcript import own_lines, part_line
from pondpool.contract.rows import (
    Call,
    Hit,
    Noted,
    Part,
    SearchAnswer,
    Session,
    SessionList,
    ToolDetail,
    Turn,
)
from pondpool.recall import shapes
from pondpool.registry import HARNESSES

_ID_CHARS = 36
_PLACE_CHARS = 24
_COLOURS = {"failed": "red", "refused": "yellow"}


def show_sessions(listing: SessionList, as_json: bool, skipped: int = 0) -> None:
    if as_json:
        echo_json(shapes.sessions(listing))
    else:
        screen.show(_session_rows(listing, skipped), listing.notes)


def _session_rows(listing: SessionList, skipped: int) -> Iterator[str]:
    rows = [
        (
            plain(short_id(session.session_id)),
            local_time(session.ended or 0),
            plain(session.source_agent),
            plain(_place(session)),
            str(session.messages),
            plain(
                *(f"({remark})" for remark in (actions, absence(session)) if remark),
                session.title or "(no title)",
            ),
        )
        for session, actions in zip_longest(listing.sessions, listing.file_actions)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    # A subagent's id can be very long, and must not push every other row's title off the screen.
    widths[:1] = [max((len(row[0]) for row in rows if len(row[0]) <= _ID_CHARS), default=0)]
    for *cells, title in rows:
        name, *facts, size = map(str.ljust, cells, widths)
        told = "  ".join([*facts, size.strip().rjust(widths[-1])])
        title = screen.fitted(title, len(name) + len(told) + 4)
        yield f"{click.style(name, fg='cyan')}  {dim(told)}  {title}"
    reached = skipped + len(rows)
    more = f" --offset {reached} or --all shows more." if rows and reached < listing.total else ""
    yield f"Showing {len(rows)} of {counted(listing.total, 'session')}.{more}"


def _place(session: Session) -> str:
    """A repository by its name; a session key is told by its end too."""
    place = session.repo or session.project
    name = place if place.startswith("agent:") else re.split(r"[/\\]", place.rstrip("/"))[-1]
    return name if len(name) <= _PLACE_CHARS else "…" + name[1 - _PLACE_CHARS :]


def session_heading(session: Session) -> Iterator[str]:
    yield click.style(screen.fitted(plain(session.title or "(no title)")), bold=True)
    yield click.style(f"  {plain(session.session_id)}", fg="cyan")
    yield dim(f"  {plain(session.source_agent, session.project, session.branch)}")


def resume_lines(session: Session, indent: str = "") -> Iterator[str]:
    if command := shapes.resume_command(session):
        yield dim(f"{indent}resume: {plain(command)}")
    elif session.gone:
        why = f"it is from {session.machine}" if session.machine else "its source is gone"
        way = f"pondpool resume {shlex.quote(short_id(session.session_id))}"
        harness = HARNESSES.get(session.source_agent.partition("/")[0])
        if not (harness and harness.resume) or "{key}" in harness.resume:
            way += " --in CLIENT"
        yield dim(f"{indent}{plain(why)}; to carry on: {plain(way)}")


def hit_lines(answer: SearchAnswer) -> Iterator[str]:
    for group in answer.groups:
        yield from session_heading(group.session)
        yield from resume_lines(group.session, indent="  ")
        for hit in group.hits:
            yield message_heading(hit, indent="  ")
            text = "\n".join(filter(str.strip, hit.snippet.split("\n")))
            snippet = "…" * bool(hit.chars_before) + text + "…" * bool(hit.chars_after)
            lay_out = screen.verbatim if hit.labels else screen.prose
            yield _highlighted(lay_out(snippet, "    "), answer.terms)
            for aside in hit.asides:
                yield dim(f"    {aside.kind}  {message_id(aside.message_id)}")
                is_said = aside.kind in ("prompt", "reasoning")
                yield (screen.prose if is_said else screen.verbatim)(aside.text, "      ")
        yield ""


def message_heading(message: Turn | Hit, indent: str = "") -> str:
    who = click.style(plain(message.role, message.sender), fg="green")
    facts = plain(local_time(message.timestamp), message_id(message.message_id), *message.labels)
    return f"\n{indent}{who}  {dim(facts)}"


def turn_lines(turn: Turn, tools: ToolDetail = "none") -> Iterator[str]:
    yield message_heading(turn)
    if turn.text:
        yield screen.prose(turn.text, "  ")
    if turn.chars_after:
        yield dim(f"  [+{turn.chars_after} more chars: see `pondpool message`]")
    for part in own_lines(turn, tools):
        preview = "" if part.kind == "file" else one_line(part.text)
        yield _after(dim(for_terminal(part_line(part))), part.text if _is_call(part) else preview)
    yield from work_lines(turn.calls, tools)


def work_lines(run: Sequence[Call], tools: ToolDetail) -> Iterator[str]:
    if tools == "calls":
        yield from (line for call in run for line in _call_lines(call, None))
    elif len(run) == 1:
        yield from _call_lines(run[0], calls.SHORT_CHARS)
    elif run:
        yield dim(
            f"  -> {len(run)} calls  {message_id(run[0].message_id)}  {plain(calls.tally(run))}"
        )
        for call in [call for call in run if call.outcome == "failed"][-1:]:
            yield from _call_lines(call, calls.SHORT_CHARS)


def _call_lines(call: Call, chars: int | None) -> Iterator[str]:
    colour = _COLOURS.get(call.outcome)
    outcome = click.style(f"({calls.outcome(call)})", fg=colour, dim=colour is None)
    start = dim(f"  -> {plain(call.tool)}  {message_id(call.message_id)}")
    yield _after(f"{start}  {outcome}", calls.subject(call, chars))
    if call.error:
        yield click.style(f"     {screen.fitted(plain(call.error), 5)}", fg="red")


def part_lines(part: Part) -> Iterator[str]:
    if part.kind != "text":
        yield dim(for_terminal(part_line(part)))
    if part.text and part.kind != "file":
        lay_out = screen.verbatim if part.kind.startswith("tool_") else screen.prose
        yield lay_out(part.text, "  " if part.kind == "text" else "     ")


def show_notes(answer: Noted) -> None:
    screen.show((), answer.notes)


def message_id(whole: str) -> str:
    return plain(short_id(whole) if _takes_short_ids() else whole)


def local_time(milliseconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(milliseconds // 1000))


def plain(*facts: str | None) -> str:
    """Stored words on one line, safe for a terminal."""
    return for_terminal(one_line("  ".join(filter(None, facts))))


def dim(text: str) -> str:
    return click.style(text, dim=True)


@cache
def _takes_short_ids() -> bool:
    return choose(load_config()).mode == "builtin"


def _is_call(part: Part) -> bool:
    return part.kind == "tool_call"


def _after(marker: str, text: str) -> str:
    """A command after its marker or, if it has several lines, below it."""
    if "\n" in text:
        return f"{marker}\n{screen.verbatim(text, '     ')}"
    return f"{marker} {for_terminal(text)}" if text else marker


def _highlighted(text: str, terms: Iterable[str]) -> str:
    words = "|".join(map(re.escape, sorted(filter(None, terms), key=len, reverse=True)))
    if not words:
        return text
    return re.sub(
        words,
        lambda found: click.style(found[0], fg="yellow", bold=True),
        text,
        flags=re.IGNORECASE,
    )
