"""The viewer as an ASGI application: its paths, the way in, and what a failure looks like."""

import logging
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from pondpool.contract.errors import Code, RecallError
from pondpool.service.passes import Pass
from pondpool.web import templating
from pondpool.web.access import service_of
from pondpool.web.pages import file, health, home, search, session, usage
from pondpool.web.server import Refusal
from pondpool.web.visitor import Stranger, Visitor, cookie_name, page, pass_of

logger = logging.getLogger(__name__)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_STATIC = {
    "viewer.css": "text/css",
    "icon.svg": "image/svg+xml",
    **dict.fromkeys(("dom.js", "viewer.js", "session.js"), "text/javascript"),
}
_FAILURES: dict[Code, tuple[int, str]] = {
    "invalid": (400, "That cannot be shown"),
    "forbidden": (403, "That is not for this token"),
    "not_found": (404, "That is not in the archive"),
    "timeout": (504, "That took too long"),
    "overloaded": (503, "pondpool is busy"),
    "unavailable": (503, "The archive cannot be read just now"),
    "internal": (500, "Something went wrong"),
}


async def viewer(scope: Scope, receive: Receive, send: Send) -> None:
    async def send_guarded(message: Message) -> None:
        if message["type"] == "http.response.start":
            message = {**message, "headers": [*message["headers"], *_HEADERS]}
        await send(message)

    # To a cookie, a page on another port of this host is the same site. It may link here, no more.
    headers = Request(scope).headers
    is_foreign = headers.get("sec-fetch-site") in ("same-site", "cross-site")
    if is_foreign and headers.get("sec-fetch-dest") != "document":
        raise Refusal(403, "origin", "requests from other sites' pages are refused")
    await _ROUTER(scope, receive, send_guarded)


def _route(path: str, endpoint: Callable[[Visitor], Awaitable[Response]]) -> Route:
    async def admitted(request: Request) -> Response:
        visitor = None
        try:
            visitor = Visitor(request)
            await request.body()  # from here on, a browser that leaves cancels the work
            return await endpoint(visitor)
        except Stranger as stranger:
            return await _door(request, str(stranger))
        except RecallError as error:
            return await _failure(visitor, error)
        except Refusal:
            raise
        except Exception as error:
            logger.exception("%s failed", path)
            bug = f"a bug in pondpool ({type(error).__name__}); its log says where"
            return await _failure(visitor, RecallError("internal", bug))

    return Route(path, admitted)


async def _failure(visitor: Visitor | None, error: RecallError) -> Response:
    status, title = _FAILURES[error.code]
    advice = error.message.replace("; pond_search gives valid ids", "")
    _, is_ambiguous, names = advice.partition("names several sessions; give one of ")
    choices = names.split(", ") if is_ambiguous else []
    return await page(
        "failure.html", status, visitor=visitor, title=title, advice=advice, choices=choices
    )


async def _door(request: Request, reason: str) -> Response:
    service_of(request).recall.metrics.refusals.labels("token").inc()
    if _wants_html(request):
        return await page("door.html", 401, visitor=None, reason=reason)
    return PlainTextResponse("run `pondpool web` for a link to this viewer\n", 401)


async def _enter(request: Request) -> Response:
    """Turn a link's code, or a token that was typed in, into a cookie."""
    service = service_of(request)
    if request.method == "POST":
        token = parse_qs((await request.body()).decode("latin-1")).get("token", [""])[0]
        granted: Pass | None = Pass(token.strip().encode())
        if granted and not service.tokens.grant_for(granted.token):
            return await _door(request, "That is not one of this service's tokens.")
    else:
        granted = service.passes.redeem(request.query_params.get("code", "")) or pass_of(request)
    if granted is None:
        return await _door(request, "That link has been used already, or is over an hour old.")
    response = RedirectResponse("/", 303)
    response.set_cookie(
        cookie_name(request),
        service.passes.new_cookie(granted),
        httponly=True,
        samesite="strict",
        secure=request.headers.get("x-forwarded-proto") == "https",
    )
    return response


def _static(name: str) -> Route:
    async def send_file(_: Request) -> Response:
        return Response(templating.static(name), media_type=_STATIC[name])

    return Route(f"/static/{name}", send_file)


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    response: Response = PlainTextResponse("pondpool serves nothing at this path\n", 404)
    if _wants_html(Request(scope)):
        title, advice = f"There is nothing at {scope['path']}", "check the address"
        response = await page("failure.html", 404, visitor=None, title=title, advice=advice)
    await response(scope, receive, send)


def _wants_html(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


_ROUTER = Router(
    [
        _route("/", home.page),
        _route("/search", search.page),
        _route("/sessions", search.page),
        _route("/sessions/{id:path}", session.page),
        _route("/message", session.message),
        _route("/export", session.download),
        _route("/file", file.page),
        _route("/usage", usage.page),
        _route("/health", health.page),
        # Pieces of pages, which the script fetches.
        _route("/parts/results", search.results),
        _route("/parts/passage", session.passage),
        _route("/parts/brief", session.brief),
        _route("/parts/outline", session.outline),
        _route("/parts/cost", session.cost),
        _route("/parts/doctor", health.doctor),
        Route("/enter", _enter, methods=["GET", "POST"]),
        *map(_static, _STATIC),
    ],
    redirect_slashes=False,
    default=_not_found,
)
