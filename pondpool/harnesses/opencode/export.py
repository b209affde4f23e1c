"""Turn the log of a session's changes into the JSON that `opencode export` writes."""

from collections.abc import Iterable
from itertools import dropwhile, takewhile

import msgspec

from pondpool.harnesses.base import Export
from pondpool.harnesses.opencode.version_2 import is_version_2
from pondpool.harnesses.values import Json, embedded, mapping, name, sequence, string


def export(records: Iterable[bytes]) -> Export | None:
    session: Json = {}
    messages: dict[str, Json] = {}
    for entry in map(embedded, records):
        kind = entry.get("type")
        if kind == "session":
            session = mapping(entry.get("session"))
        elif kind == "message" and (key := name(mapping(entry.get("message")).get("id"))):
            messages[key] = entry
        elif kind == "removed":
            for key in _run(list(messages), entry.get("id"), entry.get("until")):
                del messages[key]
    if not (session.get("id") and messages):
        return None
    entries = messages.values()
    version_2 = any(is_version_2(mapping(entry.get("message"))) for entry in entries)
    return exported(session, entries, version_2=version_2)


def exported(session: Json, entries: Iterable[Json], *, version_2: bool) -> Export:
    """Take a session's row, and each message's row with those of its parts."""
    info = _info(session)
    if version_2:
        whole = {"info": _info_2(info), "messages": list(map(_message_2, entries))}
        return Export(msgspec.json.encode(whole), ("opencode", "session", "import"))
    whole = {"info": info, "messages": [_message(entry, info["id"]) for entry in entries]}
    return Export(msgspec.json.encode(whole), ("opencode", "import"))


def _run(keys: list[str], first: object, until: object) -> list[str]:
    return list(takewhile(lambda key: key != until, dropwhile(lambda key: key != first, keys)))


def _info(row: Json) -> Json:
    """The older tree of files has these names already. A forgotten row keeps only its links."""
    created = row.get("time_created") or mapping(row.get("time")).get("created") or 0
    info = {
        "id": row["id"],
        "slug": row.get("slug") or "restored",
        "title": row.get("title") or "Restored session",
        "version": row.get("version") or "0",
        "projectID": row.get("project_id") or row.get("projectID") or "global",
        "directory": row.get("directory"),
        "parentID": row.get("parent_id") or row.get("parentID"),
        "agent": row.get("agent"),
        "model": embedded(row.get("model")),
        "revert": embedded(row.get("revert")),
        "permission": embedded(f'{{"rules":{row.get("permission")}}}').get("rules"),
        "time": {"created": created, "updated": row.get("time_updated") or created},
    }
    return {key: value for key, value in info.items() if value}


def _message(entry: Json, session_id: str) -> Json:
    row = mapping(entry.get("message"))
    links = {"messageID": row["id"], "sessionID": session_id}
    parts = (mapping(part) for part in sequence(entry.get("parts")))
    return {
        "info": {**mapping(row.get("data")), "id": row["id"], "sessionID": session_id},
        "parts": [
            {**data, "id": part.get("id"), **links}
            for part in parts
            if (data := mapping(part.get("data")))
        ],
    }


def _info_2(info: Json) -> Json:
    """The session's totals are required, and start anew."""
    shared = ("id", "title", "projectID", "parentID", "agent", "model", "time")
    return {
        **{key: info[key] for key in shared if key in info},
        "location": {"directory": info.get("directory", "")},
        "cost": 0,
        "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
    }


def _message_2(entry: Json) -> Json:
    """A session that was upgraded starts with messages in opencode 1's form."""
    row = mapping(entry.get("message"))
    data = mapping(row.get("data"))
    created = mapping(data.get("time")).get("created") or 0
    # An answer that was never completed would be dropped in silence.
    answered = {"time": {"created": created, "completed": created, **mapping(data.get("time"))}}
    if is_version_2(row):
        whole = {**data, "id": row["id"], "type": row["type"]}
        return whole | answered if row["type"] == "assistant" else whole
    parts = [mapping(mapping(part).get("data")) for part in sequence(entry.get("parts"))]
    if data.get("role") == "user":
        text = "\n\n".join(string(part.get("text")) for part in parts if part.get("type") == "text")
        return {"id": row["id"], "type": "user", "time": {"created": created}, "text": text}
    return {
        "id": row["id"],
        "type": "assistant",
        **answered,
        **{key: data[key] for key in ("tokens", "cost") if key in data},
        "agent": data.get("agent") or "build",
        "model": {"id": string(data.get("modelID")), "providerID": string(data.get("providerID"))},
        "content": [found for part in parts if (found := _part_2(part, created))],
    }


def _part_2(part: Json, created: object) -> Json | None:
    kind, state = part.get("type"), mapping(part.get("state"))
    if kind in ("text", "reasoning"):
        return {"type": kind, "text": string(part.get("text"))}
    if kind != "tool":
        return None
    outcome: Json = (
        {"status": "completed", "content": [{"type": "text", "text": string(state.get("output"))}]}
        if state.get("status") == "completed"
        else {"status": "error", "error": {"type": "tool", "message": string(state.get("error"))}}
    )
    return {
        "type": "tool",
        "id": part.get("callID"),
        "name": part.get("tool"),
        "state": {"input": mapping(state.get("input")), **outcome},
        "time": {"created": created},
    }
