"""Who may ask for what over HTTP. Each check raises a `Refusal`."""

import ipaddress
import re

from starlette.requests import Request

from pondpool.service.lifecycle import Service
from pondpool.service.tokens import Grant
from pondpool.web.server import Refusal

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def check_host(request: Request) -> None:
    """A web page can make a browser call this port, under a name of the page's choosing."""
    settings = service_of(request).recall.config.serve
    authority = _header(request, "host").lower()
    host = _without_port(authority)
    named = {_without_port(name.lower()) for name in (*settings.allowed_hosts, settings.host)}
    if not (is_loopback(host) or host in named or (request.app.state.exposed and _address(host))):
        raise Refusal(421, "host", "unknown Host; add the name to serve.allowed_hosts")
    own = (f"http://{authority}", f"https://{authority}")
    if "origin" in request.headers and _header(request, "origin").lower() not in own:
        raise Refusal(403, "origin", "requests from other sites' pages are refused")


def grant_of(request: Request) -> Grant:
    scheme, _, secret = _header(request, "authorization").partition(" ")
    grant = service_of(request).tokens.grant_for(secret.encode("latin-1").strip())
    if scheme.lower() != "bearer" or grant is None:
        advice = "send a valid token, as `Authorization: Bearer <token>`"
        raise Refusal(401, "token", advice, ("www-authenticate", 'Bearer realm="pondpool"'))
    return grant


def may_be_remote(request: Request) -> bool:
    """Whether the port is open beyond loopback, or the request came through a proxy."""
    host = _without_port(_header(request, "host").lower())
    proxied = not is_loopback(host) or any(name in request.headers for name in _PROXY_HEADERS)
    return proxied or request.app.state.exposed


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := _address(host)) else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def _header(request: Request, name: str) -> str:
    return ", ".join(request.headers.getlist(name))


def _without_port(authority: str) -> str:
    return re.sub(r":\d*\Z", "", authority)
