"""The records that `records.py` makes of opencode's sessions."""

from pondpool.contract.rows import Part, Role
from pondpool.harnesses.events import Facts, FileUse, Message, Rewind, Unused, Usage
from pondpool.harnesses.file_uses import file_uses
from pondpool.harnesses.json_parser import (
    JsonParser,
    attachment,
    content_digest,
    result_text,
)
from pondpool.harnesses.opencode.version_2 import as_version_1, is_version_2
from pondpool.harnesses.values import (
    Json,
    amount,
    as_text,
    count,
    digest,
    instant,
    is_error_code,
    mapping,
    name,
    sequence,
    string,
)
from pondpool.harnesses.wrappers import piece

_PLACEHOLDER_TITLES = ("New session - ", "Child session - ")
_REJECTION = "The user rejected permission"
_FEEDBACK = "with the following feedback:"


class OpenCodeParser(JsonParser):
    """Reads the log of one opencode session's changes."""

    def read(self, entry: Json) -> None:
        kind, message_id = entry.get("type"), name(entry.get("id"))
        if kind == "session":
            self._session(mapping(entry.get("session")))
        elif kind == "message" and is_version_2(row := mapping(entry.get("message"))):
            self.work_in(mapping(mapping(row.get("data")).get("location")).get("directory"))
            if restated := as_version_1(row):
                data, parts = restated
                self._message(row | {"data": data}, [{"data": part} for part in parts])
        elif kind == "message":
            parts = [mapping(row) for row in sequence(entry.get("parts"))]
            self._message(mapping(entry.get("message")), parts)
        elif kind == "removed" and message_id:
            self.events.append(Rewind(message_id, name(entry.get("until"))))
        elif kind == "revert" and message_id:
            self.seen.notes["revert"] = message_id
            self.events.append(Rewind(message_id))
        elif kind == "revert" and (restored := self.seen.notes.pop("revert", None)):
            self.events.append(Rewind(restored, rewound=False))

    def _session(self, row: Json) -> None:
        parent = name(row.get("parent_id")) or name(row.get("parentID"))
        title = name(row.get("title"))
        created = instant(mapping(row.get("time")).get("created") or row.get("time_created"))
        self.seen.time = self.seen.time or created or 0
        self.events.append(
            Facts(
                source_agent="opencode/subagent" if parent else None,
                parent_session_id=parent or name(row.get("fork_session_id")),
                created_at=created,
                title=None if string(title).startswith(_PLACEHOLDER_TITLES) else title,
            )
        )
        self.work_in(row.get("directory"))

    def _message(self, row: Json, part_rows: list[Json]) -> None:
        data, message_id = mapping(row.get("data")), name(row.get("id")) or self.positional_id()
        time = self.clock(mapping(data.get("time")).get("created"), row.get("time_created"))
        self.work_in(mapping(data.get("path")).get("cwd"))
        role: Role = "user" if data.get("role") == "user" else "assistant"
        parts: list[Part] = []
        files: list[FileUse] = []
        failed: list[FileUse] = []
        results: list[Message] = []
        for number, part_row in enumerate(part_rows):
            part = mapping(part_row.get("data"))
            if part.get("type") != "tool":
                parts += _content(part, is_summary=data.get("summary") is True)
                continue
            tool, state = name(part.get("tool")) or "unknown", mapping(part.get("state"))
            parts.append(
                Part("tool_call", as_text(state.get("input")), tool, name(part.get("callID")))
            )
            uses = failed if state.get("status") == "error" else files
            uses += file_uses(tool, state.get("input"), self.seen.cwd)
            if state.get("status") in ("completed", "error"):
                result_id = name(part_row.get("id")) or digest(message_id, number)
                results.append(_result(result_id, parts[-1], state, time))
        error = mapping(mapping(data.get("error")).get("data"))
        parts += piece("injected", string(error.get("message")))
        model = name(data.get("modelID")) if role == "assistant" else None
        # A fork gives its copies new ids, and keeps their times.
        fingerprint = content_digest(parts, role, time)
        usage, used = _usage(data, model, fingerprint), tuple(dict.fromkeys(files))
        self.events += (
            Message(message_id, role, time, tuple(parts), None, model, usage, used, fingerprint),
            *results,
        )
        if unused := tuple(use for use in failed if use not in used):
            self.events.append(Unused(message_id, unused))  # an earlier form may have had them


def _content(part: Json, *, is_summary: bool) -> list[Part]:
    kind, text = part.get("type"), as_text(part.get("text"))
    if kind == "file":
        return [attachment(part)]
    if kind == "reasoning":
        return piece("reasoning", text)
    if kind == "subtask":
        return piece("text", string(part.get("prompt")))
    if kind != "text" or not text.strip():
        return []
    if part.get("synthetic") or part.get("ignored"):
        return [Part("injected", text)]
    return [Part("summary" if is_summary else "text", text)]


def _result(result_id: str, call: Part, state: Json, asked: int) -> Message:
    failed = state.get("status") == "error"
    text, said = result_text(state.get("error" if failed else "output")), ""
    if failed and _REJECTION in text[:100]:
        notice, lead_in, said = text.partition(_FEEDBACK)
        text = notice + lead_in
    elif call.tool_name == "question":
        said = _answers(state)
    failed = failed or is_error_code(mapping(state.get("metadata")).get("exit"))
    parts = (Part("tool_result", text, call.tool_name, call.call_id, failed), *piece("text", said))
    time = instant(mapping(state.get("time")).get("end")) or asked
    role: Role = "user" if len(parts) > 1 else "tool"
    return Message(result_id, role, time, parts, fingerprint=content_digest(parts, role, time))


def _answers(state: Json) -> str:
    questions = sequence(mapping(state.get("input")).get("questions"))
    answers = sequence(mapping(state.get("metadata")).get("answers"))
    return "\n".join(
        f"{string(mapping(asked).get('question'))} {', '.join(map(as_text, chosen))}"
        for asked, chosen in zip(questions, map(sequence, answers), strict=False)
        if chosen
    )


def _usage(data: Json, model: str | None, fingerprint: str) -> Usage | None:
    tokens = mapping(data.get("tokens"))
    if not tokens:
        return None
    cache = mapping(tokens.get("cache"))
    given, output = count(tokens.get("input")), count(tokens.get("output"))
    read, written = count(cache.get("read")), count(cache.get("write"))
    # Releases differ on whether `output` includes reasoning. The total, if there is one, tells.
    if count(tokens.get("total")) != given + output + read + written:
        output += count(tokens.get("reasoning"))
    response = digest(fingerprint, given, output, read, written)
    return Usage(response, model, given, output, read, written, amount(data.get("cost")))
