"""Keep apart the people whose direct chats OpenClaw stores under one key."""

from collections.abc import Collection, Iterable

from pondpool.contract.scope import Caller, Sender
from pondpool.policy import keys

# The host gives its own terminal, web page and apps these ids, where a channel gives a person's.
_HOSTS_CLIENTS = frozenset(
    {"cli", "gateway-client", "node-host", "webchat", "webchat-ui"}
    | {f"openclaw-{app}" for app in ("tui", "control-ui", "browser-copilot")}
    | {f"openclaw-{app}" for app in ("macos", "linux", "ios", "watchos", "android")}
)


def sender(sender_id: str | None, channel: str | None) -> Sender | None:
    """None for the operator. On a messaging channel, anyone may pick a client's name."""
    if not sender_id or (sender_id in _HOSTS_CLIENTS and channel in (None, "", "webchat")):
        return None
    return Sender(sender_id.lower(), (channel or "").lower())


def sender_of(caller: Caller) -> Sender | None:
    """Who is asking: the host's word for it, or else the peer that the key names."""
    channel, peer = keys.peer_of(caller.session_key or "") or (None, None)
    return sender(caller.sender_id or peer, caller.channel or channel)


def is_shared(written: Iterable[Sender], asking: Sender) -> bool:
    """Whether two people have written on one channel. One person has an id on each."""
    known = set(written)
    if len({each.channel for each in known}) < len(known):
        return True
    if any(is_same(each, asking) for each in known):
        return False
    # The asker's first message may not be archived yet.
    return any(_may_share_channel(each, asking) for each in known)


def is_same(a: Sender | None, b: Sender) -> bool:
    return a is not None and a.id == b.id and _may_share_channel(a, b)


def is_own(speakers: Collection[Sender | None], asking: Sender, *, is_current: bool) -> bool:
    """Whether a stretch, from one reset to the next, is the asker's to read.

    Others may have spoken in the current one. Until the asker has too, what the archive takes for
    the current stretch may be somebody else's, whose reset is not archived yet.
    """
    spoke = [is_same(each, asking) for each in speakers]
    return (any(spoke) or not spoke) if is_current else (any(spoke) and all(spoke))


def _may_share_channel(a: Sender, b: Sender) -> bool:
    return a.channel == b.channel or not (a.channel and b.channel)
