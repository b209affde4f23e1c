"""The task folders of Cline's editor extension, and of its forks Roo Code and Kilo Code."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from pondpool.contract.rows import Part, Role
from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, RowStream, Unit
from pondpool.harnesses.discovery import place, stamp
from pondpool.harnesses.documents import Document
from pondpool.harnesses.events import Facts, Repeat, Spend
from pondpool.harnesses.patterns import PatternHarness, name_below, small_file, small_json
from pondpool.harnesses.turns import TurnParser, objects, usage_of
from pondpool.harnesses.values import (
    Json,
    as_text,
    digest,
    embedded,
    instant,
    mapping,
    name,
    string,
)
from pondpool.harnesses.wrappers import Tags, piece

_TYPED = ("task", "user_message", "user_input", "feedback", "answer")
_WRAPPED = (
    "environment_details",
    "mode_notice",
    "file_content",
    "folder_content",
    "system-reminder",
)
_TAGS = Tags(_WRAPPED, _TYPED)
_SPEECH = re.compile(rf"<({'|'.join(_TYPED)})(?: [^<>\n]*)?>")
_OLD_RESULT = re.compile(r"\[(\w+)(?: [^\n]{0,500})?\] Result:")
_OLD_CALL = re.compile(r"^<([a-z]+(?:_[a-z]+)+)>\s*(?=<)", re.MULTILINE)
_OLD_ARGUMENT = re.compile(r"<(\w+)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_NOT_TYPED = ("[TASK RESUMPTION]", "[ERROR] ", "# task_progress", "# TODO LIST")
_FINAL_WORDS = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "plan_mode_respond": "response",
}
_THINKING = re.compile(r"<thinking>(.*?)(?:</thinking>|\Z)", re.DOTALL)
_METRICS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_REQUEST = ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")


class TaskParser(TurnParser):
    """Reads what the model was sent. Of what the screen showed, it takes only the tokens."""

    def item(self, key: str, item: Json) -> None:
        if "role" not in item:
            self._shown(item)
            return
        role: Role = "assistant" if item["role"] == "assistant" else "user"
        self.clock(item.get("ts"))
        parts = self.anthropic_parts(key, role, item.get("content"))
        if role == "user":
            parts = self._with_old_results([p for part in parts for p in _with_feedback(part)])
        else:
            parts = [p for part in parts for p in self._answer(key, part)]
        model = mapping(item.get("modelInfo")).get("id") or item.get("model")
        spent = mapping(item.get("metrics"))
        response = digest(key, item.get("ts"))  # the same in a fork's copy
        usage = usage_of(response, model, map(spent.get, _METRICS), spent.get("cost"))
        self.say(key, role, parts, model=model, usage=usage)

    def typed(self, text: str) -> list[Part]:
        if text.lstrip().startswith(_NOT_TYPED) and not _SPEECH.search(text):
            return piece("injected", text)
        return [Part("text", text)] if _OLD_RESULT.match(text) else _speech(text)

    def _shown(self, shown: Json) -> None:
        spent = embedded(shown.get("text")) if shown.get("say") == "api_req_started" else {}
        if not spent or "request" in spent:
            self.events.append(Repeat())
        response = digest(self.session_id, shown.get("ts"))
        counts, has_cache = map(spent.get, _REQUEST), "apiProtocol" in spent
        if usage := usage_of(response, None, counts, spent.get("cost"), input_has_cache=has_cache):
            self.events.append(Spend(usage))

    def _with_old_results(self, parts: list[Part]) -> list[Part]:
        """Before models could call tools, a result was text in the user's name, after a heading."""
        found: list[Part] = []
        tool = None
        for part in parts:
            if part.kind == "text" and (heading := _OLD_RESULT.match(part.text)):
                tool, text = heading[1], part.text[heading.end() :].strip()
            elif part.kind == "text" and tool:
                text = part.text
            else:
                found.append(part)
                continue
            if text:
                failed = text.startswith(("The tool execution failed", "The user denied"))
                found += _with_feedback(self.result(f"last {tool}", text, failed, tool))
                tool = None
        return found

    def _answer(self, key: str, part: Part) -> list[Part]:
        """An answer's last words are the argument of a call. Older calls are XML in the text."""
        if part.kind == "tool_call":
            field = _FINAL_WORDS.get(part.tool_name or "")
            return [*piece("text", as_text(embedded(part.text).get(field or ""))), part]
        if part.kind != "text":
            return [part]
        parts = piece("reasoning", "\n".join(_THINKING.findall(part.text)))
        text = _THINKING.sub("", part.text)
        if call := _OLD_CALL.search(text):
            arguments = {k: v.strip("\n") for k, v in _OLD_ARGUMENT.findall(text, call.end())}
            made = self.use(key, f"last {call[1]}", call[1], arguments)
            return [*parts, *piece("text", text[: call.start()]), *self._answer(key, made)]
        return parts + piece("text", text)


def _speech(text: str) -> list[Part]:
    """Where tags mark what the user typed, all around them is the harness's."""
    opening = _SPEECH.search(text)
    end = text.find(f"</{opening[1]}>", opening.end()) if opening else -1
    if not opening or end < 0:
        return _TAGS.split(text)
    rest = text[: opening.start()] + text[end + len(opening[1]) + 3 :]
    return _TAGS.split(text[opening.end() : end].strip()) + piece("injected", rest)


def _with_feedback(part: Part) -> list[Part]:
    """The user's reply to a question, or to a finished task, comes as that call's result."""
    is_reply = part.tool_name in _FINAL_WORDS or part.text.startswith("The user ")
    if part.kind != "tool_result" or not (is_reply and _SPEECH.search(part.text)):
        return [part]
    return [replace(part, text=""), *_speech(part.text)]


class TaskFolders(PatternHarness):
    """Finds an extension's tasks. A root is its folder in an editor's `globalStorage`."""

    patterns: tuple[str, ...] = ("tasks/*/api_conversation_history.json",)
    parser_type = TaskParser

    def describers(self, path: Path) -> list[Path]:
        return [path.with_name("ui_messages.json"), path.with_name("history_item.json")]

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream]:
        session_id, (shown, listed) = well_formed(unit.path.parent.name), self.describers(unit.path)
        history = root / "state" / "taskHistory.json"
        about = small_json(listed) or _listed_tasks(history, stamp(history)).get(session_id, {})
        sent = Document(unit.path, None)
        facts = self._facts(session_id, about, as_text(sent.first.get("content")))
        yield sent.stream(session_id, name_below(root, unit.path), facts)
        if shown.is_file():
            yield Document(shown, None).stream(session_id, name_below(root, shown), facts)

    def _facts(self, session_id: str, about: Json, first_prompt: str) -> Facts:
        told = re.search(
            r"# Current (?:Working|Workspace) Directory \(([^\n]+?)\) Files", first_prompt
        )
        folders = (
            *map(about.get, ("workspace", "cwdOnTaskInitialization", "cwd")),
            told and told[1],
        )
        parent = name(about.get("parentTaskId"))
        return replace(
            place(next(filter(None, map(name, folders)), None)),
            source_agent=f"{self.name}/subagent" if parent else None,
            parent_session_id=parent,
            title=string(about.get("task")).strip()[:1000] or None,
            # An older task's id is the time at which it began.
            created_at=instant(session_id) or instant(about.get("ts")),
        )


@lru_cache(maxsize=1)
def _listed_tasks(path: Path, _stamp: str) -> dict[str, Json]:
    """Cline lists all its tasks in one file."""
    tasks = objects(small_file(path).decode(errors="replace"))
    return {string(task.get("id")): task for task in tasks}
