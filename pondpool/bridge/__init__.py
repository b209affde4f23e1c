"""Plain `pondpool mcp` as a thin relay to this user's running `pondpool serve`.

Every editor window starts one, so this package imports the standard library alone.
"""

import os

# The flags that a service can apply on a bridge's behalf. Any other is for the full command.
_VALUED = {"--agent": "agent", "--project": "project", "--source": "sources"}
_SWITCHES = {"--this-repo": "this_repo", "--chats": "chats"}


def try_bridge(arguments: list[str]) -> None:
    """Relay until the client leaves, then exit. Return if no service takes the job."""
    if arguments[:1] != ["mcp"] or os.environ.get("PONDPOOL_METRICS_PORT"):
        return
    from pondpool.bridge import sockets

    if not sockets.listed(sockets.run_folder(), "serve") or (flags := _flags(arguments)) is None:
        return
    from pondpool.bridge.relay import Relay
    from pondpool.bridge.upstream import dial_service

    try:
        if service := dial_service(flags):
            raise SystemExit(Relay(*service, flags, arguments).run())
    except KeyboardInterrupt:
        raise SystemExit(0) from None


def _flags(arguments: list[str]) -> dict[str, object] | None:
    flags: dict[str, object] = {}
    sources = []
    words = iter(arguments[1:])
    for word in words:
        name, equals, value = word.partition("=")
        if word in _SWITCHES:
            flags[_SWITCHES[word]] = True
        elif name not in _VALUED or not (value := value if equals else next(words, "")):
            return None
        elif name == "--source":
            sources.append(value)
        else:
            flags[_VALUED[name]] = value
    return flags | {"sources": sources}
