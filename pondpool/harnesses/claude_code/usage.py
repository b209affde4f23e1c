"""The tokens that Claude Code records: on the lines of each response, and as running totals."""

from collections.abc import Iterator

from pondpool.harnesses.events import Event, Message, Total, Usage
from pondpool.harnesses.json_parser import State
from pondpool.harnesses.values import Json, amount, count, digest, instant, mapping, name, sequence

_SHORTEST_UNIQUE_ID = 16
_FIGURES = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_BILLED_APART = ("advisor_message", "compaction")


def response_usage(entry: Json, model: str | None, seen: State) -> Usage | None:
    """Read what the response on this line used, under a name that all of its lines share."""
    spent = mapping(entry["message"].get("usage"))
    if not spent:
        return None
    given, output, read, written = map(count, map(spent.get, _FIGURES))
    cost = amount(entry["costUSD"]) if "costUSD" in entry else None
    response = _response(entry, given + read + written, seen)
    for_an_hour = count(mapping(spent.get("cache_creation")).get("ephemeral_1h_input_tokens", 0))
    return Usage(response, model, given, output, read, written, cost, min(for_an_hour, written))


def _response(entry: Json, prompt_size: int, seen: State) -> str:
    """Name a line's response. Its id would do, but some relays give every response the same."""
    request = name(entry.get("requestId"))
    label = name(entry["message"].get("id")) or request or name(entry.get("uuid")) or ""
    last = seen.response
    if label and label == last.label:
        is_another = seen.time > last.time and (
            (request and last.request and request != last.request)
            or last.followed_by == "prompt"
            or (last.followed_by == "result" and 0 != last.prompt_size != prompt_size)
        )
        if is_another:
            last.key = digest(label, seen.time)
    elif len(label) < _SHORTEST_UNIQUE_ID:
        last.key = digest(label, seen.time)
    else:
        last.key = label if request else f"{label} {prompt_size}"
    last.label, last.request, last.prompt_size = label, request, prompt_size
    last.time, last.followed_by = seen.time, None
    return last.key


def side_calls(entry: Json, usage: Usage, time: int) -> Iterator[Message]:
    """Give a message for each model call within a response that its own figures leave out."""
    for number, step in enumerate(sequence(entry["message"]["usage"].get("iterations"))):
        if type(step) is dict and step.get("type") in _BILLED_APART:
            key, model = digest(usage.response, number), name(step.get("model")) or usage.model
            given, output, read, written = map(count, map(step.get, _FIGURES))
            spent = Usage(key, model, given, output, read, written)
            yield Message(key, "system", time, (), model=model, usage=spent)


def running_totals(entry: Json, session_id: str, time: int) -> Iterator[Event]:
    """Read a `cost-state` line. Each model gets a message, to bear what no other line does."""
    since = instant(entry.get("startTime"))
    for label, spent in mapping(entry.get("modelUsage")).items():
        model = name(label.partition("[")[0])  # without a context size, such as [1m]
        given, output, read, written = map(count, map(mapping(spent).get, _TOTALS))
        if since and model and (given or output or read or written):
            bearer = digest(session_id, since, label)
            yield Message(bearer, "system", time or since, (), model=model)
            yield Total(bearer, since, time, Usage(label, model, given, output, read, written))
