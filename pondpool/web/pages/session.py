"""A session: its page, the pieces that the page fetches, one message whole, and its export.

The page itself reads one passage alone, so that it opens as fast in a session of any length.
"""

import re
from typing import get_args

import trio
from starlette.responses import Response

from pondpool.contract.errors import RecallError
from pondpool.contract.requests import MessageRequest, SessionRequest
from pondpool.contract.views import Passage, PassageRequest, SpendingRequest
from pondpool.files import home_folder
from pondpool.web import export, transcript
from pondpool.web.visitor import Visitor

_PROMPTS_AT_ONCE = 300


async def page(visitor: Visitor) -> Response:
    found = await _read(visitor, visitor.request.path_params["id"])
    return await visitor.page("session.html", passage=found)


async def passage(visitor: Visitor) -> Response:
    return await visitor.page("passage.html", passage=await _read(visitor, _id(visitor)))


async def brief(visitor: Visitor) -> Response:
    found = await visitor.ask(SessionRequest, {"id": _id(visitor), "brief": True})
    return await visitor.page("brief.html", brief=found)


async def outline(visitor: Visitor) -> Response:
    arguments = {"outline": True, "after_message_id": visitor.query.get("after")}
    found = await visitor.ask(
        SessionRequest, {"id": _id(visitor), "limit": _PROMPTS_AT_ONCE, **arguments}
    )
    return await visitor.page("outline.html", outline=found)


async def cost(visitor: Visitor) -> Response:
    found = await visitor.ask(SpendingRequest, {"session_id": _id(visitor), "span": "all"})
    return await visitor.page("cost.html", spending=found)


async def message(visitor: Visitor) -> Response:
    alone = {"context_before": 0, "context_after": 0}
    named = {"id": _id(visitor), "session_id": visitor.query.get("session_id")}
    return await visitor.page("message.html", view=await visitor.ask(MessageRequest, named | alone))


async def download(visitor: Visitor) -> Response:
    forms: tuple[export.Format, ...] = get_args(export.Format)
    form = next((each for each in forms if each == visitor.query.get("format", "md")), None)
    if form is None:
        raise RecallError("invalid", f"format must be one of {', '.join(forms)}")
    whole = await export.whole_session(visitor.rows, _id(visitor), is_builtin=visitor.is_builtin)
    if visitor.query.get("anonymize"):
        home = str(home_folder(visitor.service.recall.config.environment))
        whole = await trio.to_thread.run_sync(export.anonymized, whole, home)
    name = re.sub(r"[^A-Za-z0-9-]+", "-", whole.session.session_id)[:80]
    return Response(
        await trio.to_thread.run_sync(export.document, whole, form),
        headers={"content-disposition": f'attachment; filename="session-{name}.{form}"'},
        media_type=export.MEDIA_TYPES[form],
    )


def _id(visitor: Visitor) -> str:
    if not (given := visitor.query.get("id")):
        raise RecallError("invalid", "the address lacks an id")
    return given


async def _read(visitor: Visitor, given: str) -> Passage:
    query = visitor.query
    if "end" in query:
        request = PassageRequest(given, side="end")
    elif anchor := query.get("from"):
        request = PassageRequest(given, anchor, "from")
    elif anchor := query.get("after"):
        request = PassageRequest(given, anchor, "after")
    elif anchor := query.get("before"):
        request = PassageRequest(given, anchor, "before")
    elif anchor := query.get("at"):
        request = PassageRequest(given, anchor, "around")
    else:
        request = PassageRequest(given)
    return await transcript.read(visitor.rows, request, is_builtin=visitor.is_builtin)
