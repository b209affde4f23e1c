"""Open a TCP port, and say where it is."""

import errno
import ipaddress
import os
import socket
from collections.abc import Sequence

import trio

from pondpool.config import ConfigError


class PortTaken(ConfigError):
    pass


async def listen(host: str, port: int) -> list[trio.SocketListener]:
    try:
        # One address for "localhost": with port 0, two would each get a port of their own.
        return await trio.open_tcp_listeners(
            port, host="127.0.0.1" if host == "localhost" else host.strip("[]")
        )
    except (socket.gaierror, UnicodeError):
        raise ConfigError(f"cannot listen on {host!r}: no such host; give an address") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortTaken(
                f"port {port} on {host} is taken; pick another, or see `pondpool status`"
            ) from None
        reason = os.strerror(error.errno) if error.errno else error
        raise ConfigError(f"cannot listen on {host} port {port}: {reason}") from None


def url_of(listeners: Sequence[trio.SocketListener]) -> str:
    host, port, *_ = listeners[0].socket.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def address_in(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := address_in(host)) else host == "localhost"
