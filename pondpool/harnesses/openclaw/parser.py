"""What OpenClaw adds to pi's entries."""

from pondpool.contract.rows import Part
from pondpool.harnesses.events import Facts, Reset, Speaker
from pondpool.harnesses.openclaw.speakers import Heading
from pondpool.harnesses.openclaw.wrappers import unwrap
from pondpool.harnesses.pi_entries import EntryParser
from pondpool.harnesses.values import Json, base_name, digest, mapping, name

_DISPATCHER = "tool_call"
_SILENCE = ("NO_REPLY", "HEARTBEAT_OK", "ANNOUNCE_SKIP", "REPLY_SKIP")
_NOTICE = ("New session started · model:", "New session started - model:")
_NOT_MODELS = ("delivery-mirror", "gateway-injected")


def id_of(file: str) -> str:
    """The session id in a transcript's name: `[<time>_]<id>[-topic-<n>].jsonl`."""
    return file.partition(".jsonl")[0].partition("-topic-")[0].rpartition("Z_")[2]


class OpenClawParser(EntryParser):
    """Reads pi's entries, with OpenClaw's senders, wrappers and resets."""

    @staticmethod
    def id_in(path: str) -> str:
        return id_of(base_name(path))

    def work_in(self, folder: object) -> None:
        """A chat's project is its key, and an agent's workspace is nobody's repository."""
        self.seen.cwd = name(folder)
        self.events.append(Facts(cwd=self.seen.cwd))

    def read(self, entry: Json) -> None:
        if entry.get("type") == "leaf":
            self.seen.branches.go_to(name(entry.get("targetId")))
            self.events += self.seen.branches.settle()
            return
        super().read(entry)
        if entry.get("type") == "reset":
            self.events.append(Reset())

    def author(self, message: Json, parts: list[Part]) -> tuple[str | None, Speaker | None]:
        heading = Heading(message, parts)
        if heading.came_over_a_channel:
            self.events.append(Facts(chat=True))
        is_said = any(part.kind != "injected" for part in parts)
        speaker = heading.speaker
        return heading.sender_name, speaker if is_said or speaker.sender else None

    def unwrap(self, text: str) -> list[Part]:
        return unwrap(text)

    def said(self, text: str) -> Part:
        is_the_hosts = text.strip() in _SILENCE or text.lstrip("✅ ").startswith(_NOTICE)
        return Part("injected" if is_the_hosts else "text", text)

    def called(self, block: Json) -> tuple[str, object]:
        """A call through the host's dispatcher counts as a call of the tool that it names."""
        tool, arguments = super().called(block)
        if tool == _DISPATCHER:
            fields = mapping(arguments)
            if inner := name(fields.get("id") or fields.get("name") or fields.get("tool")):
                given = (fields[key] for key in ("args", "arguments", "input") if key in fields)
                return inner.rpartition(":")[2] or inner, next(given, arguments)
        return tool, arguments

    def tool_of(self, result: Json) -> str | None:
        tool = super().tool_of(result)
        inner = mapping(mapping(result.get("details")).get("tool")).get("name")
        return (name(inner) or tool) if tool == _DISPATCHER else tool

    def fingerprint(self, entry_id: str, content: str) -> str:
        return digest(entry_id, content)

    def response(self, source: Json) -> tuple[str | None, Json]:
        return (None, {}) if source.get("model") in _NOT_MODELS else super().response(source)
