"""What most parsers do: make messages of the shapes that models' APIs have made common."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from pondpool.contract.rows import Part, Role
from pondpool.harnesses.events import Event, Facts, FileUse, Message, Rewind, Usage
from pondpool.harnesses.json_parser import (
    JsonParser,
    attachment,
    blocks,
    content_digest,
    is_spoken,
    result_text,
)
from pondpool.harnesses.values import (
    Json,
    amount,
    as_text,
    count,
    digest,
    embedded,
    mapping,
    name,
    sequence,
    string,
)
from pondpool.harnesses.wrappers import piece

_UNIQUE_LENGTH = 32
"""An id this long is random. A shorter one may recur in another session."""


class TurnParser(JsonParser):
    """Reads plain lines, or the log that `snapshots` makes. A subclass supplies `item`."""

    def __init__(self, session_id: str, state: bytes | None) -> None:
        super().__init__(session_id, state)
        self._files: list[FileUse] = []

    def read(self, entry: Json) -> None:
        kind, value = entry.get("type"), mapping(entry.get("item"))
        self._files = []
        if kind == "item":
            self.item(string(entry.get("id")), value)
        elif kind == "head":
            self.head(value)
        elif kind == "abandoned":
            self._rewind(entry.get("first"), None, rewound=False)
            for run in objects(entry.get("runs")):
                self._rewind(run.get("first"), run.get("until"))
        elif kind != "removed":
            self.line(entry)

    def item(self, key: str, item: Json) -> None:
        """Read one message, as the harness wrote it."""
        raise NotImplementedError

    def head(self, head: Json) -> None:
        """Read what describes the session."""

    def line(self, entry: Json) -> None:
        """Read a line of the harness's own file."""
        self.item(name(entry.get("id")) or self.positional_id(), entry)

    def typed(self, text: str) -> list[Part]:
        """Tell what the user typed from what the harness put around it."""
        return piece("text", text)

    def id_of(self, key: str) -> str:
        return key if len(key) >= _UNIQUE_LENGTH else digest(self.session_id, key)

    def title(self, text: object) -> None:
        if title := string(text).strip()[:1000]:
            self.events.append(Facts(title=title))

    def say(
        self,
        key: str,
        role: Role,
        parts: Iterable[Part],
        *,
        model: object = None,
        usage: Usage | None = None,
        sender: str | None = None,
    ) -> None:
        """Add a message, with the files of the calls that were opened for it."""
        said, message_id, time = tuple(parts), self.id_of(key), self.seen.time
        if role == "user" and not is_spoken(said) and any(p.kind == "tool_result" for p in said):
            role = "tool"
        mark = key if message_id == key else content_digest(said, key, time or self.session_id)
        files, self._files = tuple(self._files), []
        self.events.append(
            Message(message_id, role, time, said, sender, name(model), usage, files, mark)
        )

    def use(self, key: str, call_id: object, tool: object, arguments: object) -> Part:
        """Open a call in the message with this key. The arguments may be JSON in a string."""
        given = embedded(arguments) or arguments
        return self.call(self.id_of(key), call_id, name(tool) or "unknown", given, self._files)

    def anthropic_parts(self, key: str, role: Role, content: object) -> list[Part]:
        parts: list[Part] = []
        for block in blocks(content):
            match block.get("type"):
                case "thinking" | "reasoning":
                    parts += piece("reasoning", string(block.get("thinking") or block.get("text")))
                case "tool_use":
                    parts.append(
                        self.use(key, block.get("id"), block.get("name"), block.get("input"))
                    )
                case "tool_result":
                    text, failed = result_text(block.get("content")), block.get("is_error") is True
                    call = block.get("tool_use_id")
                    parts.append(self.result(call, text, failed, name(block.get("name"))))
                case "image" | "image_url" | "document" | "file":
                    parts.append(attachment({"filename": block.get("path"), **block}))
                case _:
                    text = as_text(block.get("text"))
                    parts += self.typed(text) if role == "user" else piece("text", text)
        return parts

    def openai_calls(self, key: str, calls: object) -> list[Part]:
        found = ((call, mapping(call.get("function")) or call) for call in objects(calls))
        return [
            self.use(key, call.get("id"), f.get("name"), f.get("arguments")) for call, f in found
        ]

    def _rewind(self, first: object, until: object, *, rewound: bool = True) -> None:
        if start := name(first):
            end = name(until)
            self.events.append(Rewind(self.id_of(start), end and self.id_of(end), rewound))


def role_of(written: object) -> Role:
    roles: tuple[Role, ...] = ("user", "assistant", "tool")
    return next((role for role in roles if role == written), "system")


def objects(value: object) -> list[Json]:
    """The objects in a list, which may be JSON in a string."""
    if isinstance(value, str):
        value = embedded(f'{{"list":{value}}}').get("list")
    return [each for each in sequence(value) if type(each) is dict]


def usage_of(
    response: str,
    model: object,
    counts: Iterable[object],
    cost: object = None,
    *,
    input_has_cache: bool = True,
) -> Usage | None:
    """`counts` are the input, output, cache reads and cache writes. None if all are nought."""
    given, output, read, written = map(count, counts)
    if not (given or output or read or written):
        return None
    fresh = max(0, given - read - written) if input_has_cache else given
    return Usage(response, name(model), fresh, output, read, written, amount(cost))


def with_prompts_split(events: Iterable[Event], split: Callable[[str], list[Part]]) -> list[Event]:
    """For a harness that wraps another: take its own wrapping off what the other thinks typed."""

    def parts(message: Message) -> tuple[Part, ...]:
        pieces = (split(p.text) if p.kind == "text" else [p] for p in message.parts)
        return tuple(part for each in pieces for part in each)

    return [
        replace(event, parts=parts(event))
        if isinstance(event, Message) and event.role == "user"
        else event
        for event in events
    ]
