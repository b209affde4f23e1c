"""What an OpenClaw session key, `agent:<agent>:<rest>`, says of its session."""

GLOBAL = "global"
"""The one key of a host whose `session.scope` is `global`. It names no agent."""


def agent_of(key: str) -> str | None:
    """Also reads `agent:<agent>`, the project of a session whose key is lost."""
    prefix, _, rest = key.partition(":")
    return (rest.partition(":")[0].lower() or None) if prefix == "agent" else None


def is_whole(key: str) -> bool:
    return key == GLOBAL or (agent_of(key) is not None and any(_rest(key)))


def is_main(key: str) -> bool:
    return key == GLOBAL or _rest(key) == ["main"]


def is_subagent(key: str) -> bool:
    return "subagent" in _rest(key)[:-1]


def is_group(key: str) -> bool:
    return not {"group", "channel", "room"}.isdisjoint(_rest(key)[:-1])


def is_direct(key: str) -> bool:
    rest = _rest(key)
    is_chat = key == GLOBAL or rest[:1] == ["main"] or not {"direct", "dm"}.isdisjoint(rest[:-1])
    return is_chat and not is_group(key)


def _rest(key: str) -> list[str]:
    return key.lower().split(":")[2:]
