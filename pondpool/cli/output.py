"""Rows as a person reads them in a terminal, and as a script reads them in JSON."""

import re
import shlex
import time
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import click
from msgspec.structs import asdict

from pondpool.cli.common import echo, echo_json, for_terminal
from pondpool.contract.layouts.body import part_line
from pondpool.contract.layouts.escape import counted, one_line
from pondpool.contract.notes import is_partial
from pondpool.contract.rows import Hit, Noted, Session, SessionList, Turn
from pondpool.contract.times import as_iso

_WIDTH = 80
_RESUME = {
    "claude-code": ("claude", "--resume"),
    "codex": ("codex", "resume"),
    "pi": ("pi", "--session"),
    "opencode": ("opencode", "--session"),
}


def resume_command(session: Session) -> str | None:
    """The harness's own command to carry on with this session. Subagents have none."""
    if session.source_agent == "openclaw" and session.project.count(":") > 1:
        return shlex.join(["openclaw", "tui", "--session", session.project])
    if session.source_agent not in _RESUME or session.session_id.startswith("-"):
        return None
    command = shlex.join([*_RESUME[session.source_agent], session.session_id])
    return f"cd {shlex.quote(session.cwd)} && {command}" if session.cwd else command


def session_json(session: Session) -> dict[str, object]:
    return {
        **asdict(session),
        "started": session.started and as_iso(session.started),
        "ended": session.ended and as_iso(session.ended),
        "resume": resume_command(session),
    }


def turn_json(turn: Turn) -> dict[str, object]:
    fields = {**asdict(turn), "timestamp": as_iso(turn.timestamp)}
    fields["parts"] = [asdict(part) for part in fields.pop("summaries")]
    return fields


def show_sessions(listing: SessionList, as_json: bool) -> None:
    listed = list(zip_longest(listing.sessions, listing.file_actions))
    if as_json:
        sessions = [{**session_json(each), "file_actions": actions} for each, actions in listed]
        echo_json({"sessions": sessions, "total": listing.total, **notes_json(listing)})
        return
    show_notes(listing)
    for session, actions in listed:
        show_session_heading(session)
        span = f"{local_time(session.started or 0)} to {local_time(session.ended or 0)}"
        facts = [span, counted(session.messages, "message"), actions and f"file: {actions}"]
        click.secho(f"  {_joined(facts)}\n", dim=True)
    echo(f"Showing {len(listed)} of {counted(listing.total, 'session')}.")


def show_session_heading(session: Session) -> None:
    title = _joined([session.title or "(no title)"])
    click.secho(title if len(title) <= _WIDTH else title[: _WIDTH - 1] + "…", bold=True)
    click.secho(f"  {_joined([session.session_id])}", fg="cyan")
    click.secho(f"  {_joined([session.source_agent, session.project, session.branch])}", dim=True)


def show_resume(session: Session, indent: str = "") -> None:
    if command := resume_command(session):
        click.secho(f"{indent}resume: {_joined([command])}", dim=True)


def show_message_heading(message: Turn | Hit, indent: str = "") -> None:
    who = click.style(_joined([message.role, message.sender]), fg="green")
    facts = _joined([local_time(message.timestamp), message.message_id, *message.labels])
    click.echo(f"\n{indent}{who}  {click.style(facts, dim=True)}")


def show_turn(turn: Turn) -> None:
    show_message_heading(turn)
    if turn.text:
        echo(indented(turn.text, "  "))
    if turn.chars_after:
        click.secho(f"  [+{turn.chars_after} more chars: see `pondpool message`]", dim=True)
    for part in turn.summaries:
        click.secho(for_terminal(part_line(part)), dim=True)


def show_notes(*answers: Noted) -> None:
    for note in _notes_of(answers):
        echo(f"note: {note}", err=True)


def notes_json(*answers: Noted) -> dict[str, object]:
    """The keys that every answer in JSON has."""
    notes = _notes_of(answers)
    return {"notes": notes, "partial": is_partial(notes)}


def _notes_of(answers: Iterable[Noted]) -> list[str]:
    return list(dict.fromkeys(note for answer in answers for note in answer.notes))


def highlighted(text: str, terms: Sequence[str]) -> str:
    """Safe for a terminal, with `terms` marked."""
    text = for_terminal(text)
    if not any(terms):
        return text
    words = "|".join(map(re.escape, sorted(filter(None, terms), key=len, reverse=True)))
    return re.sub(
        words,
        lambda found: click.style(found[0], fg="yellow", bold=True),
        text,
        flags=re.IGNORECASE,
    )


def indented(text: str, indent: str) -> str:
    """Stored text stands to the right of our own lines, so it cannot pass for one."""
    return indent + text.replace("\n", "\n" + indent)


def local_time(milliseconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(milliseconds // 1000))


def _joined(facts: Iterable[str | None]) -> str:
    return for_terminal(one_line("  ".join(filter(None, facts))))
