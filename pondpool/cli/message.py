"""`pondpool message`"""

from collections.abc import Iterator

import click

from pondpool.cli import output, screen
from pondpool.cli.common import echo_json, json_option
from pondpool.cli.tools import ask
from pondpool.contract.requests import MessageRequest
from pondpool.contract.rows import MessageView
from pondpool.recall import shapes


@click.command("message")
@click.argument("message_id", metavar="ID")
@click.option(
    "--session", "--session-id", "session_id", help="Its session, if several hold the ID."
)
@click.option(
    "-C",
    "--context",
    type=click.IntRange(min=0),
    default=0,
    help="Show this many messages on each side.",
)
@json_option
def command(message_id: str, session_id: str | None, context: int, as_json: bool) -> None:
    """Show one message whole, with its reasoning and tool bodies."""
    sides = {"context_before": context, "context_after": context}
    view = ask(MessageRequest, {"id": message_id, "session_id": session_id, **sides})
    if as_json:
        echo_json(shapes.message(view))
        return
    screen.show(_lines(view), view.notes)


def _lines(view: MessageView) -> Iterator[str]:
    yield from output.session_heading(view.session)
    for turn in view.before:
        yield from output.turn_lines(turn)
    yield output.message_heading(view.target)
    for part in view.parts:
        yield from output.part_lines(part)
    for turn in view.after:
        yield from output.turn_lines(turn)
