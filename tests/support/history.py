"""Write small OpenClaw histories, in the file layout."""

import json
import shutil
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def user(text):
    return {"role": "user", "content": [{"type": "text", "text": text}]}


def said(text, sender_id, channel="telegram"):
    """A user's message as newer hosts record one from a messaging channel."""
    return user(text) | {"__openclaw": {"senderId": sender_id, "transport": {"channel": channel}}}


def reset(path):
    """End a stretch as newer hosts do on `/new`, which keeps the session and its id."""
    number = len(path.read_bytes().splitlines())
    ids = {"id": f"{path.stem}-m{number}", "parentId": f"{path.stem}-m{number - 1}"}
    with path.open("a") as file:
        file.write(json.dumps({"type": "reset", **ids}) + "\n")


def assistant(text=None, *, thinking=None, call=None):
    """`call` is (id, tool name, arguments)."""
    content = []
    if thinking:
        content.append({"type": "thinking", "thinking": thinking})
    if text:
        content.append({"type": "text", "text": text})
    if call:
        content.append({"type": "toolCall", "id": call[0], "name": call[1], "arguments": call[2]})
    return {"role": "assistant", "content": content, "model": "test-model"}


def result(call_id, tool, text, *, failed=False):
    content = [{"type": "text", "text": text}]
    return {
        "role": "toolResult",
        "toolCallId": call_id,
        "toolName": tool,
        "content": content,
        "isError": failed,
    }


def write_session(home, session_id, messages, *, key="agent:main:main", parent=None, start=START):
    """Add `messages` to a session, which is made if new. Their ids are `<session_id>-m1`, …

    Messages are five seconds apart. A string stands for a user's or an assistant's turn, in turn.
    """
    folder = home / ".openclaw" / "agents" / key.split(":")[1] / "sessions"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{session_id}.jsonl"
    _list_session(folder / "sessions.json", session_id, key, parent)
    if not path.exists():
        header = {"type": "session", "version": 3, "id": session_id, "timestamp": start.isoformat()}
        path.write_text(json.dumps(header) + "\n")
    with path.open("a") as file:
        for number, message in enumerate(messages, len(path.read_bytes().splitlines())):
            if isinstance(message, str):
                message = user(message) if number % 2 else assistant(message)
            entry = {
                "type": "message",
                "id": f"{session_id}-m{number}",
                "parentId": f"{session_id}-m{number - 1}" if number > 1 else None,
                "timestamp": (start + timedelta(seconds=5 * (number - 1))).isoformat(),
                "message": message,
            }
            file.write(json.dumps(entry) + "\n")
    return path


def _list_session(path, session_id, key, parent):
    listed = json.loads(path.read_text()) if path.exists() else {}
    family = listed.get(key, {}).get("usageFamilySessionIds", [])
    if session_id not in family:
        listed[key] = {"sessionId": session_id, "usageFamilySessionIds": [*family, session_id]}
        if parent:
            listed[key]["spawnedBy"] = parent
        path.write_text(json.dumps(listed))


def copy_data(source, target):
    """Copy a read-only data folder to where a test may open it."""
    shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in [target, *(path for path in target.rglob("*") if path.is_dir())]:
        folder.chmod(0o700)
    return target
