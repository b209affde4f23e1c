"""Find, in a tool's output, whether it failed and the line that says why."""

import re

_SEARCHED = 12_000
_BAD_EXIT = re.compile(r"xit(?:ed with)? [Cc]ode:? [1-9]")
_LAST_WORDS = re.compile(r"exited with code [1-9]")
_NO_MATCH = re.compile(r"\s*(?:\(no output\)\s*)?\(?Command exited with code 1\)?\s*")
_REFUSAL = re.compile(
    r"(?i)user (?:doesn't want|rejected|denied)|requires? approval|requested permissions"
    r"|was blocked|(?:command|operation) aborted|interrupted by user"
)
_CANCELLED = re.compile("Sibling tool call errored|Cancelled: parallel tool call")
_FRAME = re.compile(
    r"(?i)\(?(?:command|process) exited with|exit code|wall time|chunk id|original token|output:$"
    r"|command: |warn|[$>] |traceback|at |file \""
    r"|npm (?:error|err!) (?:workspace|command|path|location|lifecycle|code|a complete log)"
)
# From the surest sign to the weakest.
_SIGNS = tuple(
    re.compile(sign, re.MULTILINE)
    for sign in (
        r"^(?:E +)?[\w.]*(?:Error|Exception)\b(?: \[\w+\])?: \S",
        r"\b(?:error|fatal|panic|ERROR|FATAL)(?:\[[\w-]+\]| [A-Z]+\d+)?: \S",
        r"^\S+\.\w+:\d+:\d+: \S",
        r"(?i)not found|no such|denied|cannot|could not|unable to|not permitted|refused|timed out"
        r"|missing|invalid|unknown|unrecognized|already|conflict|rejected|data race",
        r"(?i)\b(?:errors?|fail(?:ed|ure)?)\b",
    )
)
_UNMISTAKABLE = re.compile(
    r"^(?:FAIL|--- FAIL|npm (?:ERR!|error)|fatal: |Traceback )|error(?:\[[\w-]+\]| TS\d+):"
    r"|\b[1-9]\d* (?:failed|errors?)\b|command not found"
    r"|^\S+\.\w+:\d+:\d+: (?!warning|note)",
    re.MULTILINE,
)
_DECORATION = re.compile(r"\x1b\[[\d;]*[A-Za-z]|</?tool_use_error>")
_IN_JSON = re.compile(r'"error": ?"(?:\\n)*((?:[^"\\]|\\[^n])+)')


def has_bad_exit(output: str) -> bool:
    return _BAD_EXIT.search(output[:200] + "\n" + output[-80:]) is not None


def ends_in_bad_exit(output: str) -> bool:
    """OpenClaw's `exec` reports a bad exit code in its text alone."""
    return _LAST_WORDS.search(output[-60:]) is not None


def is_empty_search(output: str) -> bool:
    """Whether a command gave exit code 1 and no word, as `grep` does when nothing matches."""
    return _NO_MATCH.fullmatch(output) is not None


def shows_failure(output: str) -> bool:
    return _UNMISTAKABLE.search(_ends(output)) is not None


def may_have_failed(output: str) -> bool:
    return ends_in_bad_exit(output) or shows_failure(output)


def shows_conflict(output: str) -> bool:
    return "CONFLICT (" in output


def is_cancelled(output: str) -> bool:
    """Whether a call never ran, because another that was made with it failed."""
    return _CANCELLED.search(output[:100]) is not None


def is_refusal(output: str) -> bool:
    """Whether the user or a policy said no. That is no error, and a way around it is no advice."""
    return _REFUSAL.search(output[:300]) is not None


def error_line(output: str) -> str:
    if found := _IN_JSON.search(_ends(output)):
        return found[1].replace('\\"', '"')
    lines = (line.strip() for line in _DECORATION.sub("", _ends(output)).splitlines())
    told = [line[:1000] for line in lines if len(line) > 8 and not _FRAME.match(line)]
    text = "\n".join(told)
    for sign in _SIGNS:
        if found := sign.search(text):
            at = text.count("\n", 0, found.start())
            return " ".join(told[at : at + 1 + told[at].endswith(":")])
    return told[0] if told else ""


def _ends(output: str) -> str:
    half = _SEARCHED // 2
    return output if len(output) <= _SEARCHED else f"{output[:half]}\n{output[-half:]}"
