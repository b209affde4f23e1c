"""The forms in which Codex records what a tool or a command printed."""

import re

from pondpool.harnesses.json_parser import blocks, result_text
from pondpool.harnesses.values import as_text, embedded, is_error_code, mapping, string

_EXIT_CODE = r"(?m)^(?:Exit code:|Process exited with code) (-?\d+)$"
_FAILURES = (
    "apply_patch verification failed",
    "patch rejected",
    "exec command rejected",
    "execution error",
    "failed ",
    "aborted",
    "Script failed",
)
_SCRIPT_HEADING = r"Script completed\nWall time [^\n]*\nOutput:\n"
_CHUNK = r'(?m)^\{"(?:chunk_id|wall_time_seconds|exit_code)":.*'
_USER_COMMAND = (
    r"(?s)\s*<user_shell_command>\n<command>\n(.*?)\n</command>\n"
    r"<result>\nExit code: (-?\d+)\n(?:Duration: [^\n]*\n)?Output:\n(.*)"
)


def outcome(output: object) -> tuple[str, bool]:
    """A tool's output, and whether the tool failed."""
    wrapper = embedded(output) if string(output).startswith('{"') else mapping(output)
    if "output" in wrapper and "metadata" in wrapper:
        code = mapping(wrapper["metadata"]).get("exit_code")
        return result_text(wrapper["output"]), is_error_code(code)
    if "content" in wrapper and "success" in wrapper:
        return result_text(wrapper["content"]), wrapper["success"] is False
    text = result_text(output)
    exited = re.search(_EXIT_CODE, text.partition("\nOutput:")[0])
    return text, exited[1] != "0" if exited else text.startswith(_FAILURES)


def script_outcome(text: str) -> tuple[str, bool]:
    """What a script's commands printed, out of the JSON that reports each, and if any failed."""
    codes: list[object] = []

    def unwrapped(chunk: re.Match[str]) -> str:
        report = embedded(chunk[0])
        if "output" in report:
            codes.append(report.get("exit_code"))
            return as_text(report["output"])
        codes.extend(re.findall(r'"exit_code":(-?\d+)', chunk[0][:200]))  # cut short by Codex
        return chunk[0]

    heading = re.match(_SCRIPT_HEADING, text)
    plain = re.sub(_CHUNK, unwrapped, text[heading.end() :].lstrip("\n") if heading else text)
    return plain, any(map(is_error_code, codes))


def user_command(content: object) -> tuple[str, str, bool] | None:
    """A command that the user ran with `!`, its output, and whether it failed."""
    texts = [string(block.get("text")) for block in blocks(content)]
    found = re.match(_USER_COMMAND, texts[0]) if len(texts) == 1 else None
    return (found[1], found[3].rpartition("\n</result>")[0], found[2] != "0") if found else None
