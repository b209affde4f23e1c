"""The sessions that changed a file."""

from msgspec.structs import replace
from starlette.responses import Response

from pondpool.contract.views import FileRequest
from pondpool.web.visitor import Visitor


async def page(visitor: Visitor) -> Response:
    visitor.require_builtin("the edits to a file")
    given = {name: visitor.query.get(name, "").strip() for name in ("path", "project")}
    if not given["path"]:
        return await visitor.page("file.html", history=None, **given)
    request = replace(visitor.checked(FileRequest, given), offset=visitor.number("offset"))
    history = await visitor.rows(request)
    return await visitor.page("file.html", history=history, request=request, **given)
