"""Records in each harness's form, and a short session of each that has most of its traps."""

import json
from itertools import count

from tests.support.history import assistant, result, user

TIME = "2026-03-02T09:00:00.000Z"
MILLISECONDS = 1_772_442_000_000
REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def chain(entries, id_key, parent_key):
    """Give entries ids, and hang each from the one before unless it names its own parent."""
    previous = None
    for number, entry in enumerate(entries):
        entry = {id_key: f"e{number}", parent_key: previous, "timestamp": TIME} | entry
        previous = entry[id_key]
        yield entry


def claude(*entries):
    common = {"cwd": "/srv/kiln", "sessionId": "s1", "gitBranch": "main"}
    return [common | entry for entry in chain(entries, "uuid", "parentUuid")]


def asks(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def answers(*content, response=None, output=5, model="potter-1", **fields):
    usage = {
        "input_tokens": 100,
        "output_tokens": output,
        "cache_read_input_tokens": 30,
        "cache_creation_input_tokens": 7,
    }
    content = [{"type": "text", "text": one} if isinstance(one, str) else one for one in content]
    message = {"id": response, "model": model, "content": content, "usage": usage}
    return {"type": "assistant", "message": message, **fields}


def uses(call_id, tool, **arguments):
    return {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}


def returns(call_id, content, failed=False, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed}
    return asks([block], **fields)


def pi(*entries, session_id="s1", **header):
    wrapped = [{"type": "message", "message": one} if "role" in one else one for one in entries]
    first = {"type": "session", "version": 3, "id": session_id, "timestamp": TIME}
    return [first | {"cwd": "/srv/kiln"} | header, *chain(wrapped, "id", "parentId")]


def under(parent, message, **fields):
    return {"type": "message", "parentId": parent, "message": message, **fields}


def paid(message, cost=0.25):
    usage = {"input": 100, "output": 5, "cacheRead": 30, "cacheWrite": 7, "cost": {"total": cost}}
    return message | {"usage": usage}


def envelope(kind, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def meta(session_id="s1", **fields):
    return envelope(
        "session_meta", id=session_id, cwd="/srv/kiln", git={"branch": "main"}, **fields
    )


def turn(number):
    return envelope("turn_context", turn_id=f"turn-{number:016}", model="potter-1", cwd="/srv/kiln")


def says(role, *texts):
    content = [{"type": "input_text", "text": text} for text in texts]
    return envelope("response_item", type="message", role=role, content=content)


def calls(call_id, tool, **arguments):
    item = {"type": "function_call", "name": tool, "arguments": json.dumps(arguments)}
    return envelope("response_item", call_id=call_id, **item)


def outputs(call_id, output):
    return envelope("response_item", type="function_call_output", call_id=call_id, output=output)


def tokens(requests):
    """The event after so many requests, each of 100 tokens in (30 of them cached) and 5 out."""
    last = {"input_tokens": 100, "cached_input_tokens": 30, "output_tokens": 5}
    total = {key: value * requests for key, value in last.items()}
    info = {"last_token_usage": last, "total_token_usage": total}
    return envelope("event_msg", type="token_count", info=info)


def opencode_message(message_id, role, *parts, **data):
    numbers = count()
    rows = [{"id": f"{message_id}-p{next(numbers)}", "data": part} for part in parts]
    data = {"role": role, "time": {"created": MILLISECONDS}} | data
    return {"type": "message", "message": {"id": message_id, "data": data}, "parts": rows}


def text(words, **flags):
    return {"type": "text", "text": words, **flags}


def tool(name, status, arguments, **state):
    state = {"status": status, "input": arguments, **state}
    return {"type": "tool", "tool": name, "callID": f"call-{name}", "state": state}


def sender_block(name):
    return f'Sender (untrusted metadata):\n```json\n{{"name": "{name}"}}\n```\n\n'


PATCH = "*** Begin Patch\n*** Update File: glaze.py\n@@\n-a\n+b\n*** End Patch"
IMAGE = {"type": "image", "data": "QUJD", "mimeType": "image/png"}
_TREE = (
    user("Fire the kiln, café"),
    paid(assistant("Looking.", thinking="Hm.", call=("c1", "edit", {"path": "cones.md"}))),
    result("c1", "edit", "no such file", failed=True),
    {"role": "user", "content": [text("Use cone 6"), IMAGE]},
    paid(assistant("Cone 6 it is.")),
    under("e2", user("Use cone 10")),
    {"type": "compaction", "summary": "Cones were chosen."},
    {"type": "custom_message", "content": "The time is nine."},
    {"role": "bashExecution", "command": "ls", "output": "cones.md", "exitCode": 0},
)

SESSIONS = {
    "pi": pi(*_TREE, {"type": "session_info", "name": "Firing"}),
    "openclaw": pi(
        *_TREE,
        {"type": "reset", "reason": "new"},
        user(sender_block("Ada") + "[Mon 2026-03-02 09:00 UTC] Is it cool yet?"),
        assistant(call=("c2", "tool_call", {"id": "pond_search", "args": {"query": "kiln"}})),
        result("c2", "tool_call", "no matches"),
        {"type": "leaf", "targetId": "e4"},
    ),
    "claude-code": claude(
        asks("<system-reminder>Be brief.</system-reminder>Fire the kiln, café"),
        answers(uses("c1", "ExitPlanMode", plan="Fire to cone 6."), response="r1"),
        returns("c1", f"{REJECTED} To tell you how to proceed, the user said:\nhotter", True),
        answers("Hotter, then.", uses("c2", "Edit", file_path="cones.md"), response="r2"),
        returns("c2", [text("no such file")], True),
        asks("Use cone 9"),
        answers({"type": "thinking", "thinking": "Hm."}, response="r3"),
        asks("Use cone 10", parentUuid="e4"),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And vent it"}},
        {"type": "custom-title", "customTitle": "Firing"},
        {"type": "ai-title", "aiTitle": "Kiln talk"},
    ),
    "codex": [
        meta(),
        turn(1),
        says(
            "user", "<environment_context><cwd>/srv/kiln</cwd></environment_context>", "Fire, café"
        ),
        calls("c1", "shell", command=["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]),
        tokens(1),
        outputs("c1", json.dumps({"output": "no such file", "metadata": {"exit_code": 1}})),
        tokens(1),
        says("assistant", "<proposed_plan>Fire to cone 6.</proposed_plan>"),
        tokens(2),
        turn(2),
        says("user", "Implement the plan."),
        envelope("event_msg", type="thread_rolled_back", num_turns=1),
        envelope("compacted", message="Cones were chosen."),
    ],
    "opencode": [
        {"type": "session", "session": {"id": "s1", "directory": "/srv/kiln", "title": "Firing"}},
        opencode_message("m1", "user", text("Fire the kiln, café"), text("Hint", synthetic=True)),
        opencode_message(
            "m2",
            "assistant",
            tool("edit", "completed", {"filePath": "cones.md"}, output="ok"),
            tool("question", "completed", {"questions": [{}]}, metadata={"answers": [["Yes"]]}),
            modelID="potter-1",
            cost=0.25,
            tokens={"input": 100, "output": 5, "reasoning": 2, "cache": {"read": 30, "write": 7}},
        ),
        {"type": "revert", "id": "m2"},
        {"type": "revert", "id": None},
        {"type": "removed", "id": "m2", "until": None},
    ],
}
