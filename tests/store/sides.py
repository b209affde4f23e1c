"""Write side files and prompt histories as Claude Code does, and see what becomes of them."""

import json

from pondpool.engine.upkeep.forget import ForgetRequest, carry_out, plan
from tests.store.histories import answer, append, line, transcript
from tests.support.history import START
from tests.support.recall import LocalRecall


def log(word):
    """An output whose start, middle and end each have a word of their own."""
    rows = [f"row {number} weighed and logged" for number in range(200)]
    rows[1], rows[100], rows[-1] = f"{word}head", f"{word}middle", f"{word}tail"
    return "\n".join(rows) + "\n"


def side_file(home, session, name, content):
    path = transcript(home, session).with_suffix("") / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def saved_call(session, word, *, second=1, path=None):
    """A call, and a result that has only a preview of `tool-results/<word>.txt`."""
    path = path or f"/home/ines/.claude/projects/-work-app/{session}/tool-results/{word}.txt"
    notice = (
        f"<persisted-output>\nOutput too large (48.0KB). Full output saved to: {path}\n\n"
        f"Preview (first 2KB):\n{log(word)[:90]}\n...\n</persisted-output>"
    )
    call = {"type": "tool_use", "id": word, "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": word, "content": notice}
    return answer(f"{word}-call", [call], second=second) + line(word, [result], second=second + 1)


def session_with_output(home, session, word):
    side_file(home, session, f"tool-results/{word}.txt", log(word))
    opening = line(f"{session}-ask", f"Run the suite of {session}")
    return append(transcript(home, session), opening, saved_call(session, word))


def type_prompt(home, session, text, *, second=0, project="/work/app", **more):
    entry = {
        "display": text,
        "pastedContents": {},
        "timestamp": int(START.timestamp() + second) * 1000,
        "project": project,
        **({"sessionId": session} if session else {}),
        **more,
    }
    (home / ".claude").mkdir(exist_ok=True)
    return append(home / ".claude" / "history.jsonl", json.dumps(entry).encode() + b"\n")


def hits(config, word, **filters):
    """After a sync: the session and the role of each hit."""
    answer = LocalRecall(config).call("pond_search", {"query": f'"{word}"', **filters}).answer
    return [(group.session.session_id, hit.role) for group in answer.groups for hit in group.hits]


def forget(config, **request):
    made = plan(config, ForgetRequest(**request))
    carry_out(config, made)
    return made


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
