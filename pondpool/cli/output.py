"""Rows as a person reads them in a terminal."""

import re
import time
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import click

from pondpool.cli.common import echo, echo_json, for_terminal
from pondpool.contract.layouts.escape import counted, one_line
from pondpool.contract.layouts.transcript import part_line
from pondpool.contract.rows import Hit, Noted, Part, Session, SessionList, Turn
from pondpool.recall import shapes

_WIDTH = 80


def show_sessions(listing: SessionList, as_json: bool) -> None:
    if as_json:
        echo_json(shapes.sessions(listing))
        return
    show_notes(listing)
    for session, actions in zip_longest(listing.sessions, listing.file_actions):
        show_session_heading(session)
        span = f"{local_time(session.started or 0)} to {local_time(session.ended or 0)}"
        facts = [span, counted(session.messages, "message"), actions and f"file: {actions}"]
        click.secho(f"  {_joined(facts)}\n", dim=True)
    echo(f"Showing {len(listing.sessions)} of {counted(listing.total, 'session')}.")


def show_session_heading(session: Session) -> None:
    title = _joined([session.title or "(no title)"])
    click.secho(title if len(title) <= _WIDTH else title[: _WIDTH - 1] + "…", bold=True)
    click.secho(f"  {_joined([session.session_id])}", fg="cyan")
    click.secho(f"  {_joined([session.source_agent, session.project, session.branch])}", dim=True)


def show_resume(session: Session, indent: str = "") -> None:
    if command := shapes.resume_command(session):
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


def show_part(part: Part) -> None:
    if part.kind != "text":
        click.secho(for_terminal(part_line(part)), dim=True)
    if part.text and part.kind != "file":
        echo(indented(part.text, "  " if part.kind == "text" else "     "))


def show_notes(answer: Noted) -> None:
    for note in answer.notes:
        echo(f"note: {note}", err=True)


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
