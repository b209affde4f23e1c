"""Another pondpool in pond's place. It enforces the reach itself, and answers with rows."""

from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from pondpool.backends.pond.connection import Connection, text_of
from pondpool.backends.pond.relay import RELAY_META, Relay
from pondpool.contract import tools
from pondpool.contract.errors import RecallError
from pondpool.contract.requests import (
    MessageRequest,
    Request,
    SearchRequest,
    SessionRequest,
    SqlRequest,
)
from pondpool.contract.rows import Answer, MessageView
from pondpool.contract.scope import Scope
from pondpool.contract.times import as_iso
from pondpool.policy.redaction import Redactor

SERVER_NAME = "pondpool"


async def ask_peer(peer: Connection, redactor: Redactor, request: Request, scope: Scope) -> Answer:
    tool, arguments = _as_call(request)
    extras = {name: arguments.pop(name) for name in Relay.__struct_fields__ if name in arguments}
    relay = msgspec.to_builtins(Relay(scope, **extras))
    result = await peer.call(tool, arguments, {RELAY_META: relay})
    if result.is_error:
        raise RecallError.parse(text_of(result))
    try:
        # A server that gives no rows has not applied the reach either.
        answer: Answer = msgspec.convert((result.meta or {}).get(RELAY_META), Answer)
    except msgspec.ValidationError:
        mismatch = "the pondpool at pond.url answers in another format; run one version on both"
        raise RecallError("unavailable", mismatch) from None
    if isinstance(answer, MessageView):  # the one text that no later step redacts
        target = replace(answer.target, text=redactor.redact(answer.target.text))
        return replace(answer, target=target)
    return answer


def _as_call(request: Request) -> tuple[str, dict[str, Any]]:
    """The inverse of `contract.arguments.parse`."""
    values = asdict(request)
    match request:
        case SearchRequest():
            since, until, _ = map(values.pop, ("since", "until", "asking_folder"))
            values["from_date"] = None if since is None else as_iso(since)
            values["to_date"] = None if until is None else as_iso(until - 1)
            return tools.SEARCH.name, values
        case SessionRequest():
            values["from"] = "end" if values.pop("from_end") else None
            values["at"] = None if request.at is None else as_iso(request.at)
            return tools.GET_SESSION.name, values
        case MessageRequest():
            return tools.GET_MESSAGE.name, values
        case SqlRequest():
            values["all_rows"] = values.pop("max_rows") is None
            return tools.SQL.name, values
