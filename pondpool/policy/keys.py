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


def peer_of(key: str) -> tuple[str | None, str] | None:
    """The channel and the person in `[<channel>:[<account>:]]direct:<peer>[:thread:<id>]`."""
    rest = _rest(key)
    place = next((n for n, word in enumerate(rest[:-1]) if word in ("direct", "dm")), None)
    if place is None or is_group(key):
        return None
    return rest[0] if place else None, ":".join(rest[place + 1 :]).partition(":thread:")[0]


def is_chat(key: str, parent_key: str | None) -> bool:
    """Whether the keys alone show a chat. A task that was spawned quotes whoever asked for it."""
    is_spawned = parent_key is not None and _rest(parent_key)[:1] != ["cron"]
    return is_group(key) or peer_of(key) is not None or is_spawned


def _rest(key: str) -> list[str]:
    return key.lower().split(":")[2:]
