"""Codex's two reports of what a response used. Newer releases write most responses in both."""

from pondpool.harnesses.events import Usage
from pondpool.harnesses.json_parser import State
from pondpool.harnesses.values import Json, count, digest, mapping, name


def from_record(record: Json, seen: State, session_id: str) -> Usage | None:
    """Read a `token_usage_record`, which alone tells of a compaction by the provider."""
    response = name(record.get("response_id")) or digest(session_id, seen.position)
    model = name(record.get("model")) or seen.model
    return _if_new(_usage(response, model, mapping(record.get("usage"))), "record", seen)


def from_event(info: Json, seen: State, session_id: str) -> Usage | None:
    """Read a `token_count`. One that leaves the running total as it was repeats the one before."""
    last, notes = mapping(info.get("last_token_usage")), seen.notes
    total = digest(sorted(mapping(info.get("total_token_usage")).items()) or seen.position)
    if not last or total == notes.get("total"):
        return None
    notes["total"] = total
    if notes.pop("inherits a total", None) and not seen.usage and "unpaid" not in notes:
        return None
    response = digest(notes.get("origin", session_id), total)
    return _if_new(_usage(response, seen.model, last), "event", seen)


def _if_new(usage: Usage, form: str, seen: State) -> Usage | None:
    if not any(_figures(usage)):
        return None
    follows_other_form = seen.notes.pop("form", form) != form
    if follows_other_form and seen.usage and _figures(seen.usage) == _figures(usage):
        return None
    seen.notes["form"], seen.usage = form, usage
    return usage


def _usage(response: str, model: str | None, spent: Json) -> Usage:
    cached = count(spent.get("cached_input_tokens"))
    written = count(spent.get("cache_write_input_tokens"))
    fresh = max(0, count(spent.get("input_tokens")) - cached - written)
    return Usage(response, model, fresh, count(spent.get("output_tokens")), cached, written)


def _figures(usage: Usage) -> tuple[int, ...]:
    return usage.input, usage.output, usage.cache_read, usage.cache_write
