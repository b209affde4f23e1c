"""Codex's rollout lines: items, bare or in an envelope, and the events around them."""

import re

from msgspec.structs import replace

from pondpool.config.repos import remote_name
from pondpool.contract.rows import SHELL_ESCAPE, Part, Role
from pondpool.harnesses.base import BrokenRecord
from pondpool.harnesses.codex.items import by_origin, cwd_in, is_header, mail_parts, prompt_parts
from pondpool.harnesses.codex.output import outcome, script_outcome, user_command
from pondpool.harnesses.codex.usage import from_event, from_record
from pondpool.harnesses.events import (
    REVIEW,
    Cut,
    Facts,
    FileUse,
    Message,
    Place,
    Spend,
    Usage,
    Verdict,
)
from pondpool.harnesses.json_parser import (
    JsonParser,
    blocks,
    content_digest,
    is_spoken,
    result_text,
    speaker,
)
from pondpool.harnesses.values import (
    Json,
    as_text,
    count,
    digest,
    embedded,
    instant,
    is_error_code,
    mapping,
    name,
    string,
)
from pondpool.harnesses.wrappers import piece

_SUBAGENT = "codex/subagent"
_MAIL = ("agent_message", "inter_agent_communication")
_SHORTEST_UNIQUE_ID = 16
_RECALL_IN_SCRIPT = r"tools\.(\w*pond_(?:search|get_session|get_message|sql))\("


def header_facts(meta: Json, session_id: str) -> Facts:
    """What kind of session a header starts, from which parent, and in a clone of what."""
    source = mapping(meta.get("source"))
    subagent = mapping(source.get("subagent"))
    kind = None
    if subagent.get("other") == "guardian" or meta.get("thread_source") == "guardian_review":
        kind = REVIEW
    elif "subagent" in source or meta.get("thread_source") == "subagent":
        kind = _SUBAGENT
    parents = (
        mapping(subagent.get("thread_spawn")).get("parent_thread_id"),
        meta.get("parent_thread_id"),
        meta.get("forked_from_id"),
    )
    others = (parent for parent in map(name, parents) if parent != session_id)
    url = name(mapping(meta.get("git")).get("repository_url"))
    return Facts(
        source_agent=kind,
        parent_session_id=next(filter(None, others), None),
        options={"remote": remote_name(url)} if url else None,
    )


class CodexParser(JsonParser):
    """Items seldom have ids, and a fork copies them under fresh times. So an item is known by its
    origin: the id of its turn or, in files from before turns had ids, of the session that wrote it.
    """

    passed_over = ("event_msg", "message", "reasoning", "additional_tools")

    def __init__(self, session_id: str, state: bytes | None, *, is_sequel: bool = False) -> None:
        """A rewind makes Codex carry a session on in a new file, which `is_sequel`."""
        super().__init__(session_id, state)
        self._is_sequel = is_sequel
        self._ordinal: int | None = None

    def type_of(self, entry: Json) -> object:
        is_item = entry.get("type") == "response_item"
        return (mapping(entry.get("payload")) if is_item else entry).get("type")

    def read(self, entry: Json) -> None:
        kind, payload = entry.get("type"), mapping(entry.get("payload"))
        self.clock(entry.get("timestamp"))
        self._ordinal = count(entry["ordinal"]) if "ordinal" in entry else None
        if is_header(entry):
            self._header(payload or entry)
        elif kind == "response_item":
            self._item(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "turn_context":
            self._originate(payload.get("turn_id"), "turn")
            self.seen.model = name(payload.get("model")) or self.seen.model
            self.work_in(payload.get("cwd"))
        elif kind == "token_usage_record":
            self._spend(from_record(payload, self.seen, self.session_id))
        elif kind == "compacted":
            self._compacted(string(payload.get("message")))
        elif kind in _MAIL and payload:
            self._mail(payload)
        elif "payload" not in entry:
            self._item(entry)
        elif speaker(payload):
            self._item(payload)

    def _header(self, meta: Json) -> None:
        notes = self.seen.notes
        is_first = "writer" not in notes
        self._originate(meta.get("id"), "writer")
        notes.setdefault("writer", "")
        if not is_first:
            return  # a fork's copy of its parent's header
        created_at = instant(meta.get("timestamp")) or self.seen.time
        self.seen.time = self.seen.time or created_at
        facts = header_facts(meta, self.session_id)
        if facts.source_agent == REVIEW:
            notes["review"] = "yes"
        elif facts.source_agent == _SUBAGENT and name(meta.get("forked_from_id")):
            notes["own from"] = str(count(meta.get("subagent_history_start_ordinal")))
        branch = name(mapping(meta.get("git")).get("branch"))
        self.events.append(replace(facts, created_at=created_at or None, branch=branch))
        self.work_in(meta.get("cwd"))
        base = mapping(meta.get("history_base"))
        if base or self._is_sequel:
            cut = count(base.get("end_ordinal_exclusive", self._ordinal))
            notes["cut"] = notes["inherits a total"] = str(cut)
            self.events.append(Cut(cut))

    def _is_inherited(self) -> bool:
        """Whether this is a subagent's copy of its parent's history.

        Ids that sort by time tell best: a file that Codex has converted may claim to be all copy.
        """
        notes = self.seen.notes
        if "own from" not in notes:
            return False
        turn, own_from = notes.get("turn", ""), int(notes["own from"])
        is_before = self._ordinal is not None and self._ordinal < own_from
        if turn[14:15] == self.session_id[14:15] == "7":
            return turn < self.session_id and (is_before or not own_from)
        return is_before

    def _originate(self, origin: object, level: str) -> None:
        notes = self.seen.notes
        if not (start := name(origin)) or start == notes.get(level):
            return
        if level == "writer" or len(start) >= _SHORTEST_UNIQUE_ID:
            notes[level] = notes["origin"] = start

    def _event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "task_started":
            self._originate(event.get("turn_id"), "turn")
        elif kind == "token_count":
            self._spend(from_event(mapping(event.get("info")), self.seen, self.session_id))
        elif kind == "exec_command_end":
            self._command_ended(event.get("call_id"), event)
        elif kind == "item_completed":
            item = mapping(event.get("item"))
            self._command_ended(item.get("id"), item)
        elif kind == "thread_rolled_back":
            self.events += self.seen.branches.roll_back(count(event.get("num_turns")))
        elif kind == "thread_name_updated":
            self.events.append(Facts(title=name(event.get("thread_name"))))

    def _command_ended(self, call_id: object, command: Json) -> None:
        """A script need not print how its commands ended, but an event tells before it returns."""
        calls = self.seen.calls
        if is_error_code(command.get("exit_code")) and command.get("source") != "user_shell":
            scripts = (key for key in reversed(calls) if calls[key].tool == "exec")
            if failed := string(call_id) if string(call_id) in calls else next(scripts, None):
                self.seen.notes["failed call"] = failed

    def _spend(self, usage: Usage | None) -> None:
        notes = self.seen.notes
        if usage is None or self._is_inherited():
            return
        if notes.pop("unpaid", None):
            self.events.append(Spend(usage))
        else:  # such as a compaction: a response that left no item to carry its usage
            notes.pop("answer", None)
            self._emit(
                "system", [], usage=usage, message_id=digest(self.session_id, usage.response)
            )

    def _compacted(self, summary: str) -> None:
        """The model's summary came as an answer, which this record repeats under a preamble."""
        notes = self.seen.notes
        self.seen.items += 1
        answer, _, said = notes.pop("answer", "").partition(" ")
        if said == digest(summary.partition("\n")[2].strip()):
            usage = None if notes.pop("unpaid", None) or self._is_inherited() else self.seen.usage
            self._emit("system", piece("summary", summary), usage=usage, message_id=answer)
        else:
            self._emit("system", piece("summary", summary))

    def _item(self, item: Json) -> None:
        kind = "message" if speaker(item) else string(item.get("type"))
        if kind in _MAIL:
            self._mail(item)
        if kind not in ("message", "reasoning") and not kind.endswith(("_call", "_output")):
            return
        self.seen.items += 1
        if kind == "message":
            self._message(item)
        elif kind == "reasoning":
            thoughts = blocks(item.get("summary")) + blocks(item.get("content"))
            text = "\n\n".join(string(block.get("text")) for block in thoughts)
            self._emit("assistant", piece("reasoning", text))
        elif kind.endswith("_call"):
            self._call(item, kind.removesuffix("_call"))
        else:
            self._output(item)

    def _output(self, item: Json) -> None:
        written = self.result(item.get("call_id"), *outcome(item.get("output", item.get("tools"))))
        if "call_id" not in item and "name" in item:  # context that no call asked for
            self._emit("system", piece("injected", written.text))
            return
        text, has_failed = written.text, False
        if text.startswith("Script "):
            text, has_failed = script_outcome(text)
        if written.call_id and self.seen.notes.get("failed call") == written.call_id:
            has_failed = bool(self.seen.notes.pop("failed call"))
        plain = replace(written, text=text, is_failure=written.is_failure or has_failed)
        self._emit("tool", [plain], written=[written])

    def _mail(self, item: Json) -> None:
        """A task comes down from a parent as a prompt does, and its answer goes up as a reply."""
        author, recipient = name(item.get("author")), string(item.get("recipient"))
        role: Role = "user" if recipient.startswith(f"{author}/") else "assistant"
        message_id = digest(self.session_id, name(item.get("id")) or self.seen.position, "mail")
        if message := self._build(role, mail_parts(item), message_id):
            self._add(replace(message, sender=author, model=None, is_relayed=True))

    def _message(self, item: Json) -> None:
        role, content = speaker(item) or name(item.get("role")), blocks(item.get("content"))
        if role is None:
            raise BrokenRecord("the message has no role")
        if role == "user" and "review" in self.seen.notes:  # Codex quotes the parent's transcript
            self._emit("system", piece("injected", result_text(content)))
        elif role == "user" and (ran := user_command(content)):
            command, output, failed = ran
            self._emit(
                "user", [SHELL_ESCAPE, *piece("text", command)], written=prompt_parts(content)
            )
            result = Part("tool_result", output, "shell", None, failed)
            self._emit("tool", [result], message_id=digest(self._item_id(), "output"))
        elif role == "user":
            self._prompt(by_origin(item), prompt_parts(content))
        elif role == "assistant":
            self._answer([as_text(block.get("text")) for block in content])
        else:
            self._emit("system", piece("injected", result_text(content)))

    def _answer(self, texts: list[str]) -> None:
        if said := self._emit("assistant", [Part("text", text) for text in texts if text.strip()]):
            self.seen.notes["answer"] = f"{said} {digest(''.join(texts).strip())}"
            if any("<proposed_plan>" in text for text in texts):
                self.seen.notes["plan"] = said

    def _prompt(self, parts: list[Part], written: list[Part]) -> None:
        self.work_in(cwd_in(parts))
        message_id = self._emit("user", parts, written=written)
        if not (message_id and is_spoken(parts) and is_spoken(written)):
            return
        self.events += self.seen.branches.prompt(message_id, None)
        plan = self.seen.notes.pop("plan", None)
        if plan and parts[-1].text.lower().startswith(
            ("implement the plan", "please implement this plan")
        ):
            self.events.append(Verdict(plan, approved=True))

    def _call(self, item: Json, kind: str) -> None:
        tool = name(item.get("name")) or kind
        if (namespace := name(item.get("namespace"))) and namespace.startswith("mcp__"):
            tool = f"{namespace.rstrip('_')}__{tool}"
        given = next((item[key] for key in ("arguments", "input", "action") if key in item), None)
        if tool == "exec" and (recall := re.search(_RECALL_IN_SCRIPT, string(given))):
            tool = recall[1]
        arguments = (embedded(given) or given) if "arguments" in item else given
        files: list[FileUse] = []
        part = self.call(self._item_id(), item.get("call_id"), tool, arguments, files)
        self._emit("assistant", [part], files=tuple(files))

    def _item_id(self) -> str:
        return digest(self.session_id, self.seen.notes.get("origin"), self.seen.items)

    def _emit(
        self,
        role: Role,
        parts: list[Part],
        *,
        usage: Usage | None = None,
        files: tuple[FileUse, ...] = (),
        written: list[Part] | None = None,
        message_id: str | None = None,
    ) -> str | None:
        """Add a message, unless it would be empty, and give its id."""
        message = self._build(role, parts, message_id or self._item_id(), usage, written)
        if message is None:
            return None
        if role == "assistant" and not self._is_inherited():
            self.seen.notes["unpaid"] = "yes"
        self._add(replace(message, files=files) if files else message)
        return message.message_id

    def _build(
        self,
        role: Role,
        parts: list[Part],
        message_id: str,
        usage: Usage | None = None,
        written: list[Part] | None = None,
    ) -> Message | None:
        """Erasures hold fingerprints, so one is taken of the parts as `written`, not as tidied."""
        if not parts and not usage:
            return None
        notes = self.seen.notes
        origin = notes.get("origin", self.session_id)
        # A subagent replays only some of a turn's items, so their places cannot count there.
        place = None if origin == notes.get("turn") else self.seen.items
        mark = content_digest(written or parts, role, origin, place)
        if usage and not parts:
            mark = usage.response
        model = usage.model if usage else self.seen.model if role == "assistant" else None
        return Message(message_id, role, self.seen.time, tuple(parts), None, model, usage, (), mark)

    def _add(self, message: Message) -> None:
        notes = self.seen.notes
        if cut := notes.pop("cut", None):  # again, as the header may have come before any message
            self.events.append(Cut(int(cut)))
        if self._ordinal is not None and notes.get("placed") != notes.get("turn"):
            notes["placed"] = notes.get("turn", "")
            self.events.append(Place(self._ordinal))
        if self._is_inherited():
            context = tuple(Part("injected", part.text) for part in message.parts)
            message = replace(message, role="system", parts=context, files=(), model=None)
        self.events.append(message)
