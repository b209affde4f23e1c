"""How each provider's API words a request, and streams an answer."""

import json
from dataclasses import dataclass, field


@dataclass
class Step:
    """One answer of the model: words, a call, or both. Free-form `arguments` are a string."""

    text: str = ""
    tool: str | None = None
    arguments: dict | str = field(default_factory=dict)
    thinking: str = ""


def text_of(content):
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("encrypted_content"))
    return content or ""


class Request:
    """The same view of a request, whatever its protocol."""

    def __init__(self, body):
        self.body = body
        items = body.get("messages") or body.get("contents") or body.get("input") or []
        self.history = json.dumps(items)
        said = [(m.get("role") or m.get("type"), m.get("content") or m.get("parts")) for m in items]
        self.prompts = [text_of(it) for who, it in said if who in ("user", "agent_message")]
        system = [it for who, it in said if who in ("system", "developer")]
        system += [body.get("system"), body.get("instructions")]
        self.system = text_of([*system, body.get("systemInstruction", {}).get("parts")])
        self.offers_tools = bool(body.get("tools") or any(m.get("tools") for m in items))
        self.results = [text for item in items for text in _results(item)]


def _results(item):
    if item.get("role") == "tool":
        yield text_of(item["content"])
    elif item.get("type", "").endswith("call_output"):
        yield text_of(item["output"])
    content = item.get("content") or item.get("parts")
    for part in content if isinstance(content, list) else ():
        if part.get("type") == "tool_result":
            yield text_of(part.get("content"))
        elif "functionResponse" in part:
            yield json.dumps(part["functionResponse"]["response"])


def anthropic(step, key, used, model):
    usage = {
        "input_tokens": used.input,
        "output_tokens": used.output,
        "cache_read_input_tokens": used.cache_read,
        "cache_creation_input_tokens": 0,
    }
    blocks = []
    if step.thinking:
        deltas = [
            {"type": "thinking_delta", "thinking": step.thinking},
            {"type": "signature_delta", "signature": "c2ln"},
        ]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if step.text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": step.text}]))
    if step.tool:
        call = {"type": "tool_use", "id": f"toolu_{key}", "name": step.tool, "input": {}}
        given = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        blocks.append((call, [given]))
    message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": model}
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if step.tool else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def responses(step, key, used, model):
    items = []
    if step.thinking:
        summary = [{"type": "summary_text", "text": step.thinking}]
        items.append({"type": "reasoning", "id": f"rs_{key}", "summary": summary})
    if step.text:
        content = [{"type": "output_text", "text": step.text}]
        items.append(
            {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
        )
    if step.tool:
        namespace, _, name = step.tool.rpartition(".")
        call = {"id": f"fc_{key}", "call_id": f"call_{key}", "name": name}
        if isinstance(step.arguments, str):
            items.append(call | {"type": "custom_tool_call", "input": step.arguments})
        else:
            given = {"namespace": namespace or None, "arguments": json.dumps(step.arguments)}
            items.append(call | {"type": "function_call"} | given)
    response = {"id": f"resp_{key}", "model": model}
    yield {"type": "response.created", "response": response}
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    usage = {
        "input_tokens": used.prompt,
        "input_tokens_details": {"cached_tokens": used.cache_read},
        "output_tokens": used.output,
        "output_tokens_details": {"reasoning_tokens": used.reasoning},
        "total_tokens": used.prompt + used.output,
    }
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def completions(step, key, used, model):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {
            "id": f"chat_{key}",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": model,
            "choices": [choice],
        }

    message = {"role": "assistant", "content": step.text or None}
    if step.tool:
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{key}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    if step.thinking:
        yield chunk({"role": "assistant", "reasoning_content": step.thinking})
    yield chunk(message)
    usage = {
        "prompt_tokens": used.prompt,
        "prompt_tokens_details": {"cached_tokens": used.cache_read},
        "completion_tokens": used.output,
        "completion_tokens_details": {"reasoning_tokens": used.reasoning},
        "total_tokens": used.prompt + used.output,
    }
    yield chunk({}, "tool_calls" if step.tool else "stop") | {"usage": usage}
    yield "[DONE]"


def gemini(step, key, used, _model):
    parts = [
        step.thinking and {"text": step.thinking, "thought": True},
        step.text and {"text": step.text},
        step.tool and {"functionCall": {"name": step.tool, "args": step.arguments}},
    ]
    content = {"role": "model", "parts": list(filter(None, parts))}
    yield {
        "responseId": key,
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": used.prompt,
            "cachedContentTokenCount": used.cache_read,
            "candidatesTokenCount": used.output - used.reasoning,
            "thoughtsTokenCount": used.reasoning,
            "totalTokenCount": used.prompt + used.output,
        },
    }


BY_PATH = {
    "/messages": anthropic,
    "/responses": responses,
    "/completions": completions,
    ":streamGenerateContent": gemini,
}
