"""Restate a row of opencode 2's `session_message` as opencode 1 would have written it.

opencode 1 has a row for a message and one for each of its parts. opencode 2 has one row for all.
The archive keeps that row as it is.
"""

from pondpool.harnesses.json_parser import result_text
from pondpool.harnesses.unknown import looks_like_speech, unknown_record
from pondpool.harnesses.values import Json, base_name, mapping, sequence, string


def is_version_2(row: Json) -> bool:
    return "type" in row


def as_version_1(row: Json) -> tuple[Json, list[Json]] | None:
    """Give the `data` of a message and of its parts, or None for a row of bookkeeping."""
    data, kind = mapping(row.get("data")), row.get("type")
    info = {key: data[key] for key in ("time", "agent", "tokens", "cost", "finish") if key in data}
    model = mapping(data.get("model"))
    answer = info | {
        "role": "assistant",
        "modelID": model.get("id") or model.get("modelID"),
        "providerID": model.get("providerID"),
    }
    if "error" in data:
        answer["error"] = {"name": "UnknownError", "data": {"message": _reason(data["error"])}}
    prompt = info | {"role": "user"}
    match kind:
        case "user":
            files = map(_file, map(mapping, sequence(data.get("files"))))
            return prompt, [_text(data.get("text")), *files]
        case "synthetic" | "system" | "skill":
            return prompt, [_text(data.get("text")) | {"synthetic": True}]
        case "assistant":
            return answer, [_part(mapping(part)) for part in sequence(data.get("content"))]
        case "compaction":
            return answer | {"summary": True}, [_text(data.get("summary"))]
        case "shell":
            return prompt, [_text(data.get("command")), _user_command(data)]
    if looks_like_speech(data | {"type": "message"}):
        raise unknown_record(kind)
    return None


def _text(text: object) -> Json:
    return {"type": "text", "text": string(text)}


def _file(file: Json) -> Json:
    uri = string(file.get("uri") or mapping(file.get("source")).get("uri"))
    named = file.get("name") or (None if uri.startswith("data:") else base_name(uri))
    return {"type": "file", "filename": named, "mime": file.get("mime")}


def _reason(error: object) -> str:
    return string(mapping(error).get("message") or error)


def _part(part: Json) -> Json:
    if part.get("type") != "tool":
        return part
    state, time = mapping(part.get("state")), mapping(part.get("time"))
    output = result_text(state.get("content"))
    return {
        "type": "tool",
        "tool": part.get("name"),
        "callID": part.get("id"),
        "state": {
            "status": state.get("status"),
            "input": state.get("input"),
            "output": output,
            "error": "\n".join(filter(None, (_reason(state.get("error")), output))),
            "metadata": state.get("metadata") or state.get("structured"),
            "time": {"start": time.get("created"), "end": time.get("completed")},
        },
    }


def _user_command(data: Json) -> Json:
    output = data.get("output")
    return {
        "type": "tool",
        "tool": "shell",
        "callID": data.get("shellID") or data.get("callID"),
        "state": {
            "status": "running" if data.get("status") == "running" else "completed",
            "input": {"command": data.get("command")},
            "output": string(mapping(output).get("output", output)),
            "metadata": {"exit": data.get("exit")},
        },
    }
