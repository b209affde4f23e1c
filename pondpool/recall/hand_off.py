"""Retell a session as prompts and answers, for another client's model to carry on from.

Tool calls become lines after their prompt. No client has another's tools, and a model that found
such lines in its own answers would write more of them, in place of making calls.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from pondpool.contract.layouts import brief as brief_layout
from pondpool.contract.layouts import calls
from pondpool.contract.layouts.escape import counted
from pondpool.contract.rows import Brief, Call, WholeMessage, speech
from pondpool.harnesses.copies import Origin, copied_text
from pondpool.work.calls import as_call
from pondpool.work.prompts import asked, is_plan
from pondpool.work.steps import Step, Timeline

MOST_BYTES = 160_000
"""About 40,000 tokens, which leaves a model of 128,000 most of its room for the work."""

_MOST_TEXT_BYTES = 24_000  # of one prompt or answer, in a session that is too long
_MOST_CALLS = 25
_COMMAND_CHARS = 300
_LABEL_BYTES = 120
_PREFACE = (
    "This conversation began in another session, and you are to carry it on. Its tool calls are "
    "listed without their output, and its secrets are masked; files may have changed since. "
    "pondpool has all of it: `pondpool session ID`, or pond_get_session."
)


class Exchange(Struct, frozen=True):
    """A prompt, with the calls that followed it, and all that the agent said in answer."""

    origin: Origin
    prompt: str
    answer: str

    @property
    def size(self) -> int:
        return len(self.prompt.encode()) + len(self.answer.encode()) + _LABEL_BYTES


class _Draft(Struct):
    """An exchange while its messages are read."""

    prompts: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    first_step: int = 0


def exchanges(origin: Origin, messages: Iterable[WholeMessage]) -> list[Exchange]:
    timeline, drafts = Timeline(), [_Draft()]
    for message in messages:
        draft = drafts[-1]
        is_start = len(drafts) == 1 and not (draft.prompts or draft.answers)
        text = _said(message, is_start=is_start)
        if text and message.role == "assistant":
            draft.answers.append(text)
        elif text and (draft.answers or len(timeline.steps) > draft.first_step):
            drafts.append(_Draft([text], first_step=len(timeline.steps)))
        elif text:
            draft.prompts.append(text)
        timeline.add(message)
    ends = [*(draft.first_step for draft in drafts[1:]), len(timeline.steps)]
    return [
        _finished(origin, draft, timeline.steps[draft.first_step : end])
        for draft, end in zip(drafts, ends, strict=True)
        if draft.prompts or draft.answers
    ]


def fitted(every: Sequence[Exchange], brief: Brief, origin: Origin) -> tuple[list[Exchange], int]:
    """Give all exchanges or else the first, the brief and the latest; and how many are left out."""
    if sum(each.size for each in every) <= MOST_BYTES:
        return list(every), 0
    first, *others = map(_shortened, every)
    lines = "\n".join(f"{kind}: {text}" for kind, _, text in brief_layout.lines(brief))
    room = MOST_BYTES - first.size - len(lines.encode())
    latest: list[Exchange] = []
    while others and (room := room - others[-1].size) >= 0:
        latest.insert(0, others.pop())
    gap = f"{counted(len(others), 'exchange')} left out here. At its end, the work stood so:"
    middle = [Exchange(origin, f"{gap}\n{lines}", "(noted)")] if others else []
    return [first, *middle, *latest], len(others)


def labelled(told: Iterable[Exchange]) -> Iterator[tuple[str, str]]:
    """Yield each prompt and answer as it is written, so that the archive will know the copy."""
    for number, each in enumerate(told):
        preface = f"{_PREFACE}\n\n" * (number == 0)
        yield f"{each.origin.label(each.answer)}\n{preface}{each.prompt}", each.answer


def _said(message: WholeMessage, *, is_start: bool) -> str:
    """A summary counts only at the start: later, what it sums up is there itself."""
    parts = message.parts
    if (copied := copied_text(parts)) is not None:
        return copied.removeprefix(_PREFACE).strip()
    text = speech(parts).strip()
    pieces = [part.text for part in parts if is_start and part.kind == "summary"]
    pieces.append(asked(parts) if message.role == "user" and not is_plan(text) else text)
    pieces += (f"(attached, and not copied: {part.text})" for part in parts if part.kind == "file")
    return "\n".join(filter(None, pieces))


def _finished(origin: Origin, draft: _Draft, steps: Sequence[Step]) -> Exchange:
    asks = draft.prompts or ["(no prompt)"]
    work = ["\n".join(_call_lines(list(map(as_call, steps))))] if steps else []
    return Exchange(origin, "\n\n".join(asks + work), "\n\n".join(draft.answers) or "(no answer)")


def _call_lines(made: Sequence[Call]) -> Iterator[str]:
    yield "(pondpool: in answer, the agent made these tool calls)"
    if earlier := made[:-_MOST_CALLS]:
        yield f"- {counted(len(earlier), 'earlier call')} ({calls.tally(earlier)})"
    for call in made[-_MOST_CALLS:]:
        error = f" => {call.error}" if call.error else ""
        yield f"- {call.tool} ({call.outcome}) {calls.subject(call, _COMMAND_CHARS)}{error}"


def _shortened(exchange: Exchange) -> Exchange:
    return Exchange(exchange.origin, _ends(exchange.prompt), _ends(exchange.answer))


def _ends(text: str) -> str:
    data, half = text.encode(), _MOST_TEXT_BYTES // 2
    if len(data) <= _MOST_TEXT_BYTES:
        return text
    gap = f"\n[{len(data) - _MOST_TEXT_BYTES} bytes left out]\n"
    return data[:half].decode(errors="ignore") + gap + data[-half:].decode(errors="ignore")
