"""The sample's coding sessions, laid out as Claude Code does."""

import json
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

Block = dict[str, Any]


class _Call(NamedTuple):
    """A tool call with its result."""

    tool: str
    arguments: dict[str, str]
    output: str
    is_error: bool = False


class _Thought(NamedTuple):
    """The agent's reasoning."""

    text: str


class _Prompt(NamedTuple):
    """What the user wrote. A plain string is the agent's answer."""

    text: str


_Step = _Call | _Thought | _Prompt | str

_FOLDER = "/srv/kiln"
_TESTS = {"command": "pytest tests/test_schedule.py -q"}


def _edit(path: str, old: str, new: str) -> _Call:
    arguments = {"file_path": f"{_FOLDER}/{path}", "old_string": old, "new_string": new}
    return _Call("Edit", arguments, "The file has been updated.")


def _commit(sha: str, branch: str, subject: str) -> _Call:
    return _Call("Bash", {"command": f"git commit -am '{subject}'"}, f"[{branch} {sha}] {subject}")


_SESSIONS: dict[str, list[_Step]] = {
    "main": [
        _Prompt("Show the firing log in the studio's time zone"),
        _edit("kiln/log.py", "stamp = at.isoformat()", "stamp = at.astimezone(zone).isoformat()"),
        _commit("9be04d1", "main", "Log in local time"),
        "The log now shows local time. It still stores UTC, so old entries read correctly too.",
    ],
    "fix-hold": [
        _Prompt("The hold ends early when a firing crosses midnight. Don't change the log format."),
        _Thought("Only across midnight: it probably subtracts times of day, not moments."),
        _Call("Read", {"file_path": f"{_FOLDER}/kiln/schedule.py"}, "def is_held(step, now): ..."),
        _Call("Bash", _TESTS, "FAILED test_hold_over_midnight\n1 failed, 23 passed", True),
        "`is_held` compares **times of day**, so at 00:00 the hold seems to have lasted for hours.",
        _edit(
            "kiln/schedule.py",
            "def is_held(step, now):\n    elapsed = abs(minutes(now) - minutes(step.began))\n"
            "    return elapsed < step.hold_minutes",
            "def is_held(step, now):\n"
            "    return now - step.began < timedelta(minutes=step.hold_minutes)",
        ),
        _Call("Bash", _TESTS, "24 passed in 0.41s"),
        "Fixed, and all 24 tests pass. To try a firing that starts just before midnight:\n\n"
        '```python\nsimulate("cone-6", start="23:55", hold_minutes=10)  # holds until 00:05\n```',
        _Prompt("Good. Commit it, and tell me whether past firings were cut short."),
        _commit("3f9a2c7", "fix-hold", "Time a hold by the moment that it began"),
        _Call("Bash", {"command": "kiln audit --holds"}, "2 of 61 holds were short"),
        "Two of 61 firings were cut short, both with the blue glaze: 17 and 43.",
    ],
}


def write_coding_sample(config_folder: Path) -> None:
    """Write one session for each branch, the last of them a few hours ago."""
    folder = config_folder / "projects" / _FOLDER.replace("/", "-")
    folder.mkdir(parents=True, exist_ok=True)
    for number, (branch, steps) in enumerate(_SESSIONS.items(), 1):
        start = datetime.now(UTC) - timedelta(days=len(_SESSIONS) - number, hours=3)
        session, parent, lines = str(uuid.uuid4()), None, []
        for place, message in enumerate(_messages(steps)):
            record = {"type": message["role"], "uuid": str(uuid.uuid4()), "parentUuid": parent}
            record |= {"sessionId": session, "cwd": _FOLDER, "gitBranch": branch}
            record["timestamp"] = (start + timedelta(seconds=25 * place)).isoformat()
            lines.append(json.dumps({**record, "message": message}) + "\n")
            parent = record["uuid"]
        (folder / f"{session}.jsonl").write_text("".join(lines))


def _messages(steps: list[_Step]) -> Iterator[Block]:
    for place, step in enumerate(steps):
        match step:
            case _Prompt(text):
                yield {"role": "user", "content": text}
            case _Thought(text):
                yield _response(place, {"type": "thinking", "thinking": text})
            case _Call(tool, arguments, output, is_error):
                name = f"call{place}"
                yield _response(
                    place, {"type": "tool_use", "id": name, "name": tool, "input": arguments}
                )
                result = {"tool_use_id": name, "content": output, "is_error": is_error}
                yield {"role": "user", "content": [{"type": "tool_result", **result}]}
            case _:
                yield _response(place, {"type": "text", "text": step})


def _response(place: int, block: Block) -> Block:
    cached = 18_000 + 900 * place
    usage = {"input_tokens": 900, "output_tokens": 240, "cache_read_input_tokens": cached}
    named = {"id": f"msg_{uuid.uuid4().hex}", "model": "claude-sonnet-4-5"}
    return {"role": "assistant", "content": [block], "usage": usage, **named}
