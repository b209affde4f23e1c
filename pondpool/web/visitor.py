"""Who is at the browser, and the one way in which a page reads the archive for them."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import trio
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Tool
from pondpool.contract.rows import Noted
from pondpool.contract.scope import EVERYTHING
from pondpool.policy.scope import narrow
from pondpool.recall import Client, check
from pondpool.service.passes import Pass
from pondpool.web import templating
from pondpool.web.access import grant_of, service_of

N = TypeVar("N", bound=Noted)

# Rendering takes a thread, so that agents' calls go on meanwhile. More would only share the GIL.
_RENDERING = trio.CapacityLimiter(2)


class Stranger(Exception):
    """A request has no valid cookie or token. The message says what was wrong with it."""


class Visitor:
    """One request of someone who has been let in."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.query = request.query_params
        self.service = service_of(request)
        if "authorization" in request.headers:
            grant, within = grant_of(request), EVERYTHING
        else:
            held = pass_of(request)
            known = held and self.service.tokens.grant_for(held.token)
            if not (held and known):
                is_stale = cookie_name(request) in request.cookies
                raise Stranger("The service has restarted, or its token has changed." * is_stale)
            grant, within = known, held.within
        if grant.scope is None:
            raise RecallError("forbidden", "this token is for /metrics alone")
        self.scope = narrow(grant.scope, within)
        self._client = Client(name=f"viewer of {grant.name}", scope=self.scope, whole=True)

    @property
    def is_builtin(self) -> bool:
        return self.service.recall.choice.mode == "builtin"

    @property
    def sees_all(self) -> bool:
        """Figures of the service count the whole archive, so they are not for a narrower scope."""
        return self.scope == EVERYTHING

    def require_builtin(self, what: str) -> None:
        if not self.is_builtin:
            raise RecallError("invalid", f"the backend is pond, which cannot show {what}")

    async def rows(self, request: Tool[N]) -> N:
        return await self.service.recall.pipeline.rows(request, self._client)

    async def ask(self, tool: type[Tool[N]], arguments: Mapping[str, Any]) -> N:
        return await self.rows(self.checked(tool, arguments))

    def checked(self, tool: type[Tool[N]], arguments: Mapping[str, Any]) -> Tool[N]:
        return check(self.service.recall.config, tool, arguments, self._client)

    def number(self, name: str) -> int:
        text = self.query.get(name) or "0"
        if not (text.isascii() and text.isdecimal() and len(text) < 7):
            raise RecallError("invalid", f"{name} must be a whole number below a million")
        return int(text)

    async def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        return await page(template, status, visitor=self, **values)


def cookie_name(request: Request) -> str:
    """Browsers keep cookies by host alone, and two pondpools may run on one."""
    return f"pondpool-{request.scope['server'][1]}"


def pass_of(request: Request) -> Pass | None:
    return service_of(request).passes.behind(request.cookies.get(cookie_name(request), ""))


async def page(template: str, status: int, /, **values: object) -> Response:
    render = partial(templating.render, template, **values)
    return HTMLResponse(await trio.to_thread.run_sync(render, limiter=_RENDERING), status)
