"""Claude Code's lines: a tree in which a response is spread over several lines."""

import re

from pondpool.contract.rows import Part, PartKind, Role
from pondpool.harnesses.base import BrokenRecord
from pondpool.harnesses.claude_code.speech import PLAN_TOOLS, reply_to_call, typed
from pondpool.harnesses.claude_code.usage import response_usage, running_totals, side_calls
from pondpool.harnesses.events import OBSERVER, Facts, FileUse, Message, Usage, Verdict
from pondpool.harnesses.json_parser import (
    JsonParser,
    attachment,
    blocks,
    content_digest,
    is_spoken,
    result_text,
    speaker,
)
from pondpool.harnesses.values import Json, as_text, mapping, name, string
from pondpool.harnesses.wrappers import piece

_UUID_LENGTH = 36
_PLAN_HANDOVER = "Implement the following plan:"
_REMINDER = "<system-reminder>"
_OBSERVERS_FOLDER = ("/.claude-mem/observer-sessions", "\\.claude-mem\\observer-sessions")
_OBSERVATION = "<observed_from_primary_session>"


class ClaudeCodeParser(JsonParser):
    """Reads the lines of one Claude Code transcript."""

    passed_over = ("progress", "api-request-blob", "api-request", "attachment")

    def __init__(self, session_id: str, state: bytes | None) -> None:
        super().__init__(session_id, state)
        self._is_subagent = "/agent-" in session_id
        self._in_sidechain = False
        self._copied_from: str | None = None

    def read(self, entry: Json) -> None:
        kind, uuid = entry.get("type"), name(entry.get("uuid"))
        # Release 1.0 wrote its subagents' lines among the parent's.
        self._in_sidechain = entry.get("isSidechain") is True and not self._is_subagent
        self.clock(entry.get("timestamp"))
        self._copied_from = (
            self._fork(mapping(entry["forkedFrom"])) if "forkedFrom" in entry else None
        )
        if not self._in_sidechain:
            self._locate(uuid, entry)
        if kind not in ("assistant", "user"):
            is_log = kind == "api-request-blob"  # it repeats a message as that went to the model
            kind = (not is_log and speaker(mapping(entry.get("message")))) or kind
        elif type(entry.get("message")) is not dict:
            raise BrokenRecord("the line has no message object")
        if kind == "assistant":
            self._answer(uuid or self.positional_id(), entry)
        elif kind == "user":
            self._prompt(uuid or self.positional_id(), entry)
        elif kind == "system" or kind == "attachment":
            self._notice(uuid or self.positional_id(), entry)
        elif kind == "cost-state":
            self.events += running_totals(entry, self.session_id, self.seen.time)
        else:
            self._title(entry)

    def _locate(self, uuid: str | None, entry: Json) -> None:
        """Note a line's folder, its git branch and its place in the tree."""
        if entry.get("cwd") != self.seen.cwd:
            self.work_in(entry.get("cwd"))
            if string(entry.get("cwd")).endswith(_OBSERVERS_FOLDER):
                self._observe()
        if entry.get("gitBranch") != self.seen.notes.get("branch"):
            self._check_out(name(entry.get("gitBranch")))
        if uuid:
            self.seen.branches.follow(uuid, entry.get("parentUuid"))

    def _observe(self) -> None:
        """claude-mem hands every tool call of a session to a model in another, to take notes."""
        if "observer" not in self.seen.notes:
            self.seen.notes["observer"] = "yes"
            self.events.append(Facts(source_agent=OBSERVER))

    def _fork(self, origin: Json) -> str | None:
        """Note the session that a line was copied from, and give the line's id there."""
        parent = name(origin.get("sessionId"))
        is_news = parent not in (None, self.session_id, self.seen.notes.get("forked from"))
        if parent and is_news and not self._is_subagent:
            self.seen.notes["forked from"] = parent
            self.events.append(Facts(parent_session_id=parent))
        return name(origin.get("messageUuid"))

    def _check_out(self, branch: str | None) -> None:
        if branch:
            self.seen.notes["branch"] = branch
            self.events.append(Facts(branch=branch))

    def _title(self, entry: Json) -> None:
        """The user's title beats the model's. A summary is often of another file."""
        kind, title = entry.get("type"), None
        if kind == "custom-title" and (title := name(entry.get("customTitle"))):
            self.seen.notes["titled"] = "by the user"
        elif "titled" in self.seen.notes:
            return
        elif kind == "ai-title":
            title = name(entry.get("aiTitle"))
        elif kind == "summary" and entry.get("leafUuid", "") == self.seen.branches.latest:
            title = name(entry.get("summary"))
        if title:
            self.events.append(Facts(title=title))

    def _notice(self, uuid: str, entry: Json) -> None:
        attached = mapping(entry.get("attachment"))
        if attached.get("type") == "queued_command":  # typed while the agent was at work
            text = result_text(attached.get("prompt"))
            by_user = attached.get("commandMode") != "task-notification"
            self._emit(uuid, "user", typed(text) if by_user else piece("injected", text))
        elif text := string((attached or entry).get("content")).strip():
            recap = entry.get("subtype") == "away_summary"
            self._emit(uuid, "system", [Part("summary" if recap else "injected", text)])

    def _prompt(self, uuid: str, entry: Json) -> None:
        parts: list[Part] = []
        has_result = False
        for block in blocks(mapping(entry.get("message")).get("content")):
            kind = block.get("type")
            if kind == "tool_result":
                parts += self._outcome(block, entry)
                has_result = True
            elif kind == "image" or kind == "document":
                parts.append(attachment(block))
            else:
                parts += self._written(as_text(block.get("text")), entry)
        spoken = is_spoken(parts)
        is_output = not spoken and (has_result or any(p.kind == "tool_result" for p in parts))
        self._emit(uuid, "tool" if is_output else "user", parts)
        if has_result or spoken:
            self.seen.response.followed_by = "result" if has_result else "prompt"
        if spoken and not has_result and not self._in_sidechain:
            self.events += self.seen.branches.prompt(uuid, name(entry.get("parentUuid")))
            # "Approve, and clear the context" is written as a rejection, then as this prompt.
            plan = self.seen.notes.pop("rejected plan", None)
            if plan and any(part.text.startswith(_PLAN_HANDOVER) for part in parts):
                self.events.append(Verdict(plan, approved=True))

    def _written(self, text: str, entry: Json) -> list[Part]:
        if entry.get("isCompactSummary"):
            return piece("summary", text)
        if self._is_subagent and text == "Warmup":
            self.seen.notes["warm-up"] = "yes"
            return piece("injected", text)
        if text.startswith(_OBSERVATION) and string(entry.get("entrypoint")).startswith("sdk"):
            self._observe()
        # A sidechain's prompt is the agent's, and already in the call that started it.
        if entry.get("isMeta") or self._in_sidechain or "observer" in self.seen.notes:
            return piece("injected", text)
        return typed(text)

    def _outcome(self, block: Json, entry: Json) -> list[Part]:
        call = self.seen.calls.get(string(block.get("tool_use_id")))
        text, failed = result_text(block.get("content")), block.get("is_error") is True
        reminder = []
        if _REMINDER in text and text.rstrip().endswith("</system-reminder>"):
            start = text.rindex(_REMINDER)
            text, reminder = text[:start].rstrip(), piece("injected", text[start:])
        tool = call.tool if call else None
        text, said, rejected = reply_to_call(tool, text, failed, entry.get("toolUseResult"))
        if call and tool in PLAN_TOOLS and (rejected or not failed):
            self.events.append(Verdict(call.message_id, approved=not failed))
            self.seen.notes["rejected plan"] = call.message_id if failed and not said else ""
        result = self.result(block.get("tool_use_id"), text, failed)
        return [result, *reminder, *piece("text", said)] if said else [result, *reminder]

    def _answer(self, uuid: str, entry: Json) -> None:
        message = mapping(entry.get("message"))
        model = name(message.get("model"))
        local = model == "<synthetic>"
        parts: list[Part] = []
        files: list[FileUse] = []
        for block in blocks(message.get("content")):
            kind = block.get("type")
            if kind == "text":
                if (text := as_text(block.get("text"))) and not text.isspace():
                    parts.append(Part("injected" if local else self._voice(), text))
            elif kind == "thinking":
                parts += piece("reasoning", string(block.get("thinking")))
            else:
                parts += self._tool_block(uuid, block, files)
        if local:
            self._emit(uuid, "assistant", parts)
            return
        usage = response_usage(entry, model, self.seen)
        self._emit(uuid, "assistant", parts, model, usage, files)
        if usage and "iterations" in message["usage"]:
            self.events += side_calls(entry, usage, self.seen.time)

    def _voice(self) -> PartKind:
        notes = self.seen.notes
        return "injected" if "warm-up" in notes else "summary" if "observer" in notes else "text"

    def _tool_block(self, uuid: str, block: Json, files: list[FileUse]) -> list[Part]:
        """A call, or the result of one that the provider ran itself."""
        kind = string(block.get("type"))
        if kind.endswith("tool_use"):
            tool, arguments = name(block.get("name")) or "unknown", block.get("input")
            call = self.call(uuid, block.get("id"), tool, arguments, files)
            if tool in PLAN_TOOLS:
                return [*piece("text", string(mapping(arguments).get("plan"))), call]
            return [call]
        if kind.endswith("tool_result"):
            text = re.sub(
                r'"encrypted_\w+":"[^"]*"', '"encrypted":null', as_text(block.get("content"))
            )
            return [self.result(block.get("tool_use_id"), text, failed=False)]
        return []

    def _emit(
        self,
        uuid: str,
        role: Role,
        parts: list[Part],
        model: str | None = None,
        usage: Usage | None = None,
        files: list[FileUse] | None = None,
    ) -> None:
        fingerprint = (
            uuid if len(uuid) == _UUID_LENGTH else content_digest(parts, uuid, self.seen.time)
        )
        sender = "subagent" if self._in_sidechain else None
        used = tuple(files) if files else ()
        said = (uuid, role, self.seen.time, tuple(parts))
        self.events.append(
            Message(*said, sender, model, usage, used, fingerprint, self._copied_from)
        )
