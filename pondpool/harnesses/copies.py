"""Know the messages that a hand-off copied into another client's session.

Each copied prompt starts with a line that names its origin. Text is all that every client keeps
through its forks and upgrades. An answer bears no such line, which a model would imitate: its
prompt's line holds its digest.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

from pondpool.contract.rows import Part, speech
from pondpool.harnesses.events import Event, Facts, Message
from pondpool.harnesses.values import digest

_OPENING = "[pondpool copy "
_LABEL = r"\[pondpool copy ([0-9a-f]{16}) of ([\w-]+) (session|chat) (\S+), edition (\d{1,9})\]"


class Origin(Struct, frozen=True):
    """A session as it stood when it was handed off."""

    harness: str
    session_id: str
    edition: int = 0
    """How often it had lost records to `forget`. The next loss ends this edition's copies."""
    is_chat: bool = False

    @property
    def name(self) -> str:
        """It stands where a fork's copy has the fingerprint of its original."""
        return f"hand-off {self.harness} {self.edition} {self.session_id}"

    def label(self, answer: str) -> str:
        """The line that goes before a copied prompt which had this answer."""
        kind = "chat" if self.is_chat else "session"
        source = f"{self.harness} {kind} {quote(self.session_id, safe='/:')}"
        return f"{_OPENING}{digest(answer.strip())} of {source}, edition {self.edition}]"


class Copies(Struct, array_like=True):
    """Goes through a stream's events, and turns copies into context: neither speech nor usage."""

    label: str = ""
    """That of the latest prompt."""

    def among(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if not isinstance(event, Message):
                yield event
            elif event.role == "user" and event.parts:
                yield from self._prompt(event)
            elif self.label and event.role == "assistant":
                yield self._answer(event)
            else:
                yield event

    def _prompt(self, message: Message) -> Iterator[Event]:
        start = message.parts[0].text
        if not (found := start.startswith(_OPENING) and re.match(_LABEL, start)):
            self.label = ""
            yield message
            return
        self.label, origin = found[0], _origin(found[0])
        yield Facts(
            handed_from=origin.session_id, options={"hand_off": True}, chat=origin.is_chat or None
        )
        text = "\n".join(part.text for part in message.parts)
        yield self._copy(message, text.removeprefix(self.label).strip())

    def _answer(self, message: Message) -> Message:
        text = speech(message.parts)
        return self._copy(message, text) if digest(text.strip()) in self.label else message

    def _copy(self, message: Message, text: str) -> Message:
        parts = Part("injected", self.label), Part("injected", text)
        name = _origin(self.label).name
        return replace(message, parts=parts, model=None, usage=None, copied_from=name)


def copied_text(parts: tuple[Part, ...]) -> str | None:
    """What a message says, if it is a hand-off's copy."""
    is_copy = len(parts) == 2 and parts[0].kind == "injected" and parts[0].text.startswith(_OPENING)
    return parts[1].text if is_copy else None


def _origin(label: str) -> Origin:
    _, harness, kind, session_id, edition = re.findall(_LABEL, label)[0]
    return Origin(harness, unquote(session_id), int(edition), kind == "chat")
