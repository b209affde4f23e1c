"""The parts of a message in Gemini's API, which Gemini CLI and its fork Qwen Code both store."""

import re

from pondpool.contract.rows import Part, Role
from pondpool.harnesses.json_parser import attachment, blocks
from pondpool.harnesses.turns import TurnParser
from pondpool.harnesses.values import Json, as_text, mapping, name, string
from pondpool.harnesses.wrappers import Tags, piece

_TAGS = Tags(
    (
        "session_context",
        "loaded_context",
        "hook_context",
        "system-reminder",
        "task-notification",
        "qwen:user-prompt-submit-context",
    )
)
_FILES = "--- Content from referenced files ---"
_NOT_TYPED = ("I ran the following shell command", "This is the Gemini CLI.", "System: ")
_FAILED = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)


class GeminiPartsParser(TurnParser):
    """Reads the parts of a message. A subclass reads the records around them."""

    def typed(self, text: str) -> list[Part]:
        if "<state_snapshot>" in text[:2000]:
            return piece("summary", text)
        return piece("injected", text) if text.startswith(_NOT_TYPED) else _TAGS.split(text)

    def parts(self, key: str, role: Role, content: object, *, failed: bool = False) -> list[Part]:
        parts: list[Part] = []
        is_past_prompt = False
        for block in blocks(content):
            text = as_text(block.get("text"))
            if call := mapping(block.get("functionCall")):
                parts.append(self.use(key, call.get("id"), call.get("name"), call.get("args")))
            elif response := mapping(block.get("functionResponse")):
                parts.append(self.response(response, failed=failed))
            elif data := mapping(block.get("inlineData") or block.get("fileData")):
                parts.append(attachment(data))
            elif role != "user":
                parts += piece("reasoning" if block.get("thought") else "text", text)
            else:
                prompt, marker, files = ("", "", text) if is_past_prompt else text.partition(_FILES)
                parts += self.typed(prompt.strip()) + piece("injected", marker + files)
                is_past_prompt |= bool(marker)
        return parts

    def response(self, response: Json, *, failed: bool) -> Part:
        given = mapping(response.get("response"))
        text = string(given.get("output") or given.get("error")) or as_text(given or None)
        failed = failed or bool(given.get("error") or _FAILED.search(text[-300:]))
        return self.result(response.get("id"), text, failed, name(response.get("name")))
