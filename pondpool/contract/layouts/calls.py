"""Tool calls as lines. A command stands last on its line, and exactly as it was run."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pondpool.contract.layouts.escape import counted, escape, field
from pondpool.contract.rows import Call, Hit

SHORT_CHARS = 120

_MOST_TOOLS = 4


def call_lines(call: Call) -> Iterator[str]:
    yield headed(
        f"  -> {field(call.tool)} [{field(call.message_id)}] ({outcome(call)})", subject(call)
    )
    if call.error:
        yield headed(f"  <- {field(call.tool)} [{field(call.result_id or '?')}]", call.error)


def run_line(calls: Sequence[Call]) -> str:
    """Fold a run of calls into one line, whose id leads to them all."""
    first = calls[0]
    if len(calls) == 1:
        start = f"  -> {field(first.tool)} [{field(first.message_id)}] ({outcome(first)})"
        return headed(start, subject(first, SHORT_CHARS))
    start = f"  -> {len(calls)} calls [{field(first.message_id)}] ({field(tally(calls))})"
    failed = [call for call in calls if call.outcome == "failed"]
    return headed(start, f"last failed: {subject(failed[-1], SHORT_CHARS)}") if failed else start


def aside_lines(hit: Hit) -> Iterator[str]:
    for aside in hit.asides:
        yield headed(f"  => {aside.kind} [{field(aside.message_id)}]", aside.text)


def tally(calls: Sequence[Call]) -> str:
    """Count a run's tools, and what went wrong in it: `Read 3, Bash 2; 1 failed`."""
    tools = Counter(call.tool for call in calls).most_common()
    used = [f"{tool} {count}" for tool, count in tools[:_MOST_TOOLS]]
    if others := sum(count for _, count in tools[_MOST_TOOLS:]):
        used.append(counted(others, "other"))
    outcomes = Counter(call.outcome for call in calls)
    bad = [f"{outcomes[each]} {each}" for each in ("failed", "refused") if outcomes[each]]
    return "; ".join([", ".join(used), *bad])


def outcome(call: Call) -> str:
    """How a call went, with the size of any edit."""
    if not call.edits:
        return call.outcome
    added, removed = sum(e.added for e in call.edits), sum(e.removed for e in call.edits)
    return f"{call.outcome}, +{added} -{removed}"


def subject(call: Call, chars: int | None = None) -> str:
    """A call's command or path; with `chars`, the start of its first line. A cut is always told."""
    shown = call.subject if chars is None else "".join(call.subject[:chars].splitlines()[:1])
    left_out = len(call.subject) - len(shown) + call.chars_after
    return f"{shown} [+{left_out} more chars]" if left_out else shown


def headed(marker: str, text: str) -> str:
    """Stored text after a marker. Only its later lines could pass for markers themselves."""
    return marker + escape(f". {text}")[1:] if text else marker
