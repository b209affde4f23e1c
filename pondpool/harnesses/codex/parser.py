"""Codex's rollout lines: items, bare or in an envelope, and the events around them."""

import re

from msgspec.structs import replace

from pondpool.config.repos import remote_name
from pondpool.contract.rows import Part, Role
from pondpool.harnesses.base import BrokenRecord
from pondpool.harnesses.codex.items import cwd_in, is_header, outcome, prompt_parts
from pondpool.harnesses.events import REVIEW, Facts, FileUse, Message, Spend, Usage, Verdict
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
    mapping,
    name,
    string,
)
from pondpool.harnesses.wrappers import piece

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
        kind = "codex/subagent"
    parents = (
        mapping(subagent.get("thread_spawn")).get("parent_thread_id"),
        meta.get("parent_thread_id"),
        meta.get("forked_from_id"),
        mapping(meta.get("history_base")).get("thread_id"),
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

    def read(self, entry: Json) -> None:
        kind, payload = entry.get("type"), mapping(entry.get("payload"))
        self.clock(entry.get("timestamp"))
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
        elif kind == "compacted":
            self.seen.items += 1
            self._emit("system", piece("summary", string(payload.get("message"))))
        elif "payload" not in entry:
            self._item(entry)
        elif speaker(payload):
            self._item(payload)

    def _header(self, meta: Json) -> None:
        is_first = "writer" not in self.seen.notes
        self._originate(meta.get("id"), "writer")
        self.seen.notes.setdefault("writer", "")
        if not is_first:
            return  # a fork's copy of its parent's header
        created_at = instant(meta.get("timestamp")) or self.seen.time
        self.seen.time = self.seen.time or created_at
        facts = header_facts(meta, self.session_id)
        if facts.source_agent == REVIEW:
            self.seen.notes["review"] = "yes"
        branch = name(mapping(meta.get("git")).get("branch"))
        self.events.append(replace(facts, created_at=created_at or None, branch=branch))
        self.work_in(meta.get("cwd"))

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
            self._spend(mapping(event.get("info")))
        elif kind == "thread_rolled_back":
            self.events += self.seen.branches.roll_back(count(event.get("num_turns")))
        elif kind == "thread_name_updated":
            self.events.append(Facts(title=name(event.get("thread_name"))))

    def _spend(self, info: Json) -> None:
        """An event that leaves the running total as it was repeats the one before."""
        last, notes = mapping(info.get("last_token_usage")), self.seen.notes
        total = digest(sorted(mapping(info.get("total_token_usage")).items()) or self.seen.position)
        if not last or total == notes.get("total"):
            return
        notes["total"] = total
        cached = count(last.get("cached_input_tokens"))
        written = count(last.get("cache_write_input_tokens"))
        usage = Usage(
            digest(notes.get("origin", self.session_id), total),
            self.seen.model,
            input=max(0, count(last.get("input_tokens")) - cached - written),
            output=count(last.get("output_tokens")),
            cache_read=cached,
            cache_write=written,
        )
        if not (usage.input or usage.output or cached or written):
            return
        if notes.pop("unpaid", None):
            self.events.append(Spend(usage))
        else:  # such as a compaction: a response that left no item to carry its usage
            self._emit("system", [], usage=usage)

    def _item(self, item: Json) -> None:
        kind = "message" if speaker(item) else string(item.get("type"))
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
            text, failed = outcome(item.get("output", item.get("tools")))
            self._emit("tool", [self.result(item.get("call_id"), text, failed)])

    def _message(self, item: Json) -> None:
        role, content = speaker(item) or name(item.get("role")), blocks(item.get("content"))
        if role is None:
            raise BrokenRecord("the message has no role")
        if role == "user" and "review" in self.seen.notes:  # Codex quotes the parent's transcript
            self._emit("system", piece("injected", result_text(content)))
        elif role == "user":
            self._prompt(prompt_parts(content))
        elif role == "assistant":
            texts = [as_text(block.get("text")) for block in content]
            said = self._emit("assistant", [Part("text", text) for text in texts if text.strip()])
            if said and any("<proposed_plan>" in text for text in texts):
                self.seen.notes["plan"] = said
        else:
            self._emit("system", piece("injected", result_text(content)))

    def _prompt(self, parts: list[Part]) -> None:
        self.work_in(cwd_in(parts))
        message_id = self._emit("user", parts)
        if not (message_id and is_spoken(parts)):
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
        usage: Usage | None = None,
        files: tuple[FileUse, ...] = (),
    ) -> str | None:
        """Add a message, unless it would be empty, and give its id."""
        if not parts and not usage:
            return None
        notes = self.seen.notes
        if role == "assistant":
            notes["unpaid"] = "yes"
        origin = notes.get("origin", self.session_id)
        # A subagent replays only some of a turn's items, so their places cannot count there.
        place = None if origin == notes.get("turn") else self.seen.items
        mark = usage.response if usage else content_digest(parts, role, origin, place)
        message_id = digest(self.session_id, mark) if usage else self._item_id()
        model = self.seen.model if role == "assistant" or usage else None
        self.events.append(
            Message(message_id, role, self.seen.time, tuple(parts), None, model, usage, files, mark)
        )
        return message_id
