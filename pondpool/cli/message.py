"""`pondpool message`"""

import click
from msgspec.structs import replace

from pondpool.cli import output
from pondpool.cli.asking import ask, request_for
from pondpool.cli.common import echo_json, json_option
from pondpool.config import load_config
from pondpool.contract.requests import MessageRequest
from pondpool.contract.rows import Answer, MessageView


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
    config = load_config()
    arguments = {"id": message_id, "session_id": session_id}
    sides = {"context_before": context, "context_after": context}
    request = request_for(config, "pond_get_message", {**arguments, **sides})
    assert isinstance(request, MessageRequest)

    def read_on(view: Answer) -> MessageRequest | None:
        assert isinstance(view, MessageView)
        if not view.target.chars_after:
            return None
        return replace(request, offset=view.offset + len(view.target.text))

    views = [view for view in ask(config, request, follow=read_on) if isinstance(view, MessageView)]
    first = views[0]
    whole = replace(first.target, text="".join(view.target.text for view in views), chars_after=0)
    if as_json:
        echo_json(
            {
                "session": output.session_json(first.session),
                "message": output.turn_json(whole),
                "before": list(map(output.turn_json, first.before)),
                "after": list(map(output.turn_json, first.after)),
                **output.notes_json(*views),
            }
        )
        return
    output.show_notes(*views)
    output.show_session_heading(first.session)
    for turn in (*first.before, whole, *first.after):
        output.show_turn(turn)
