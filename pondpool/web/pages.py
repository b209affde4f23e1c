"""HTML pages. Each is an endpoint that renders a template, and a line in `routes.py`."""

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

# Pages show users' text, so a browser is to run and fetch nothing but this service's own files.
_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pondpool.web"), autoescape=True, undefined=jinja2.StrictUndefined
)


def render(template: str, status: int = 200, **values: object) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status, _HEADERS)


async def not_found(request: Request, _: Exception) -> Response:
    paths = [route.path for route in request.app.routes]
    if "text/html" in request.headers.get("accept", ""):
        return render("not_found.html", 404, path=request.scope["path"], paths=paths)
    return PlainTextResponse(f"pondpool serves {', '.join(paths[:-1])} and {paths[-1]}\n", 404)
