"""Who sent a user's message, and over which channel, by what the host recorded with it."""

import re
from collections.abc import Sequence
from itertools import takewhile

from pondpool.contract.rows import Part
from pondpool.harnesses.events import Speaker
from pondpool.harnesses.values import Json, embedded, mapping, name
from pondpool.policy.senders import sender

_BLOCK = r"(Sender|Conversation info)\b[^\n]{0,80}\n```json\n(\{(?s:.{0,4000}?)\})\n```"
_ENVELOPE = r"(?m)^\[(Telegram|WhatsApp|Discord|Slack|Signal|iMessage) ([^\]\n]*)\]"
# Older hosts record a chat's address but not its channel, and not every address starts with one.
_KINDS_OF_ADDRESS = ("user", "channel", "group", "room", "chat", "conversation")
_ID_SHAPES = {
    "whatsapp": r"\+\d+|\d+@(?:lid|s\.whatsapp\.net)",
    "discord": r"\d{17,20}",
    "slack": r"[UW][A-Z0-9]{8,}",
    "matrix": r"@[^:]+:.+",
}


class Heading:
    """The host's own words on a message. What follows the first speech may be forged."""

    def __init__(self, message: Json, parts: Sequence[Part]) -> None:
        self._host = mapping(message.get("__openclaw"))
        self._envelope: re.Match[str] | None = None
        blocks: dict[str, Json] = {}
        for part in takewhile(lambda part: part.kind == "injected", parts):
            if block := re.match(_BLOCK, part.text):
                blocks.setdefault(block[1], embedded(block[2]))
            self._envelope = self._envelope or re.search(_ENVELOPE, part.text)
        self._sender, self._chat = blocks.get("Sender", {}), blocks.get("Conversation info", {})

    @property
    def sender_name(self) -> str | None:
        host, block = self._host, self._sender
        return _first(
            *(host.get(key) for key in ("senderName", "senderUsername", "senderId")),
            *(block.get("name"), self._chat.get("sender")),
            *(block.get("username"), block.get("label")),
        )

    @property
    def speaker(self) -> Speaker:
        sender_id = self._sender_id
        found = sender(sender_id, self._channel(sender_id))
        return Speaker(found, in_group=self._chat.get("is_group_chat") is True)

    @property
    def came_over_a_channel(self) -> bool:
        if self._sender_id:
            return self.speaker.sender is not None
        return bool(self._envelope or self._chat or self.sender_name)

    @property
    def _sender_id(self) -> str | None:
        inside = self._envelope and re.search(r"\bid:(\S+)|^(\+\d+)", self._envelope[2])
        return _first(
            self._host.get("senderId"),
            self._chat.get("sender_id"),
            self._sender.get("id"),
            inside and (inside[1] or inside[2]),
        )

    def _channel(self, sender_id: str | None) -> str | None:
        prefix, colon, _ = (name(self._chat.get("chat_id")) or "").partition(":")
        return _first(
            mapping(self._host.get("transport")).get("channel"),
            mapping(self._host.get("senderIdentity")).get("pluginId"),
            colon and prefix not in _KINDS_OF_ADDRESS and prefix,
            self._envelope and self._envelope[1],
            *(each for each, shape in _ID_SHAPES.items() if re.fullmatch(shape, sender_id or "")),
        )


def _first(*values: object) -> str | None:
    return next(filter(None, map(name, filter(None, values))), None)
