"""A brief of one session, and a report of many."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from pondpool.contract.ids import short_id
from pondpool.contract.layouts import calls
from pondpool.contract.layouts.escape import counted, field, one_line, rule
from pondpool.contract.notes import note_lines
from pondpool.contract.rows import Brief, Call, Report
from pondpool.contract.times import for_marker

Line = tuple[str, str | None, str]
"""What a line is, the id of the message that it is drawn from, and its text."""

DETAILS = 3
"""A report's briefs come in this many sizes, so that a busy week still fits in one answer."""

_MOST_FILES = 6
_MOST_COMMITS = 4
_ERROR_CHARS = 120
_BRIEF_KEY = "key: pond_get_message expands an [id], and pond_get_session reads on from it."
_REPORT_KEY = (
    "key: a heading is local day | repository | branch, and * is a session's work on that day. "
    "pond_get_session with its [id] and brief=true says more."
)


def whole(brief: Brief) -> str:
    session = brief.session
    span = " to ".join(for_marker(time or 0) for time in (brief.started, brief.ended))
    facts = [span, counted(brief.prompts, "prompt"), brief.branch and f"on {field(brief.branch)}"]
    whose = (session.session_id, session.source_agent, session.project)
    return "\n".join(
        [
            f"pond_get_session: brief of {', '.join(filter(None, facts))}.",
            *note_lines(brief.notes),
            _BRIEF_KEY,
            *map(_written, lines(brief)),
            f"session {' | '.join(map(field, whose))}",
        ]
    )


def report(answer: Report, scope: str, detail: int = DETAILS, omitted: int = 0) -> str:
    if not answer.briefs:
        nothing = f"pond_search: no work passes the filters. Scope: {one_line(scope)}."
        return "\n".join([nothing, *note_lines(answer.notes)])
    shown = len({brief.session.session_id for brief in answer.briefs})
    text = [f"pond_search: briefs of {counted(shown, 'session')}, newest day first.", _REPORT_KEY]
    text += note_lines(answer.notes)
    for heading, briefs in sections(answer.briefs):
        text.append("\n" + rule(f"[{heading[0]}]", *map(field, heading[1:])).rstrip("-") + "---")
        for brief in briefs:
            text.append(f"* [{field(short_id(brief.session.session_id))}] {one_line(title(brief))}")
            text += (f"  {_written(line)}" for line in short_lines(brief, detail))
    if omitted or answer.sessions_left_out:
        oldest = min(brief.day or "" for brief in answer.briefs)
        text.append(f"\n... 1 or more older briefs; pass to_date={oldest}, or narrow the filters")
    return "\n".join(text)


def sections(briefs: Sequence[Brief]) -> Iterator[tuple[tuple[str, str, str], list[Brief]]]:
    """Group briefs by day, repository and branch: the newest day first, and each in its order."""

    def heading(brief: Brief) -> tuple[str, str, str]:
        return brief.day or "", brief.session.repo or brief.session.project, brief.branch or "-"

    ordered = sorted(briefs, key=lambda brief: (heading(brief), brief.started or 0))
    ordered.sort(key=lambda brief: brief.day or "", reverse=True)
    return ((key, list(members)) for key, members in groupby(ordered, heading))


def title(brief: Brief, chars: int = 110) -> str:
    """The session's title or, on a later day of it, that day's first prompt."""
    is_later = (brief.started or 0) - (brief.session.started or 0) > 3_600_000
    goal = brief.goal.text if brief.goal else None
    return _cut((is_later and goal) or brief.session.title or goal or "(no title)", chars)


def lines(brief: Brief) -> Iterator[Line]:
    if brief.goal:
        yield "goal", brief.goal.message_id, brief.goal.text
    yield from (("rule", each.message_id, each.text) for each in brief.rules)
    for file in brief.files[:_MOST_FILES]:
        yield "changed", file.message_id, file.path + f" ({file.edits} edits)" * (file.edits > 1)
    if (more := len(brief.files) - _MOST_FILES) > 0:
        yield "changed", None, counted(more, "more file")
    if (more := len(brief.commits) - _MOST_COMMITS) > 0:
        yield "commit", None, f"{more} earlier"
    for commit in brief.commits[-_MOST_COMMITS:]:
        yield "commit", commit.message_id, f"{commit.sha} {_cut(commit.subject, 80)}"
    if brief.check:
        yield _tried("last check", brief.check)
    yield from (_tried("open error", error) for error in brief.errors)
    if brief.latest:
        yield "last prompt", brief.latest.message_id, brief.latest.text
    if brief.answer:
        yield "last answer", brief.answer.message_id, brief.answer.text


def short_lines(brief: Brief, detail: int = DETAILS) -> Iterator[Line]:
    commits = brief.commits[-detail:] if detail > 1 else ()
    names = ", ".join(file.path.rpartition("/")[2] for file in brief.files[:3])
    facts = [
        brief.files and counted(len(brief.files), "file") + f" ({names})" * (detail == DETAILS),
        len(brief.commits) > len(commits) and counted(len(brief.commits), "commit"),
        brief.check and f"last check {_verdict(brief.check)}",
        brief.errors and counted(len(brief.errors), "open error"),
    ]
    if told := "; ".join(str(fact) for fact in facts if fact):
        yield "work", None, told
    yield from (("commit", None, f"{each.sha} {_cut(each.subject, 72)}") for each in commits)
    if brief.answer and not commits and detail == DETAILS:
        yield "last answer", None, _cut(brief.answer.text, 140)


def _tried(kind: str, call: Call) -> Line:
    text = calls.subject(call, calls.SHORT_CHARS)
    what = text if call.is_command else f"{call.tool} {text}"
    why = f" => {_cut(call.error, _ERROR_CHARS)}" if call.error else ""
    return kind, call.result_id, f"({_verdict(call)}) {what}{why}"


def _verdict(call: Call) -> str:
    return "passed" if call.outcome == "ok" else call.outcome


def _cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - 1] + "…"


def _written(line: Line) -> str:
    kind, message_id, text = line
    source = f" [{field(short_id(message_id))}]" if message_id else ""
    return f"{kind}{source}: {one_line(text)}"
