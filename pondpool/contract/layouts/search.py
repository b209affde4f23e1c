"""The answers of `pond_search`."""

from collections.abc import Iterator
from itertools import count, zip_longest

from pondpool.contract.layouts.calls import aside_lines
from pondpool.contract.layouts.escape import counted, escape, field, one_line, rule
from pondpool.contract.layouts.transcript import remarks
from pondpool.contract.notes import note_lines
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import Hit, HitGroup, SearchAnswer, Session, SessionList
from pondpool.contract.times import for_marker

_QUOTED_CHARS = 200
_HITS_KEY = (
    "key: a hit is score | role | time | message id | project | source | session id. "
    "pond_get_message expands it."
)
_LIST_KEY = (
    "key: a session is first and last time | size | project | source | session id, then its title. "
    "pond_get_session reads it; outline=true shows the prompts alone."
)


def hits(request: SearchRequest, answer: SearchAnswer, scope: str, omitted: int = 0) -> str:
    if not answer.groups:
        return "\n".join([_nothing(request, answer, scope), *note_lines(answer.notes)])
    kind = "nearest message" if request.mode == "vector" else "matching message"
    shown = sum(len(group.hits) for group in answer.groups)
    sessions = len({group.session.session_id for group in answer.groups})
    heading = (
        f"pond_search: {counted(answer.matched, kind)} ({answer.searchable} searchable in scope), "
        f"showing {counted(shown, 'hit')} from {counted(sessions, 'session')}."
    )
    if request.sort_by == "recency":
        heading += " Sorted by recency."
    lines = [heading, _HITS_KEY, *note_lines(answer.notes)]
    numbers = count(1)
    for number, group in enumerate(answer.groups, 1):
        lines += _group(number, group, numbers)
    if omitted:
        lines.append(
            f"\n... {counted(omitted, 'more hit')} not shown (response budget); "
            "narrow the search by session_id, project or date"
        )
    return "\n".join(lines)


def _nothing(request: SearchRequest, answer: SearchAnswer, scope: str) -> str:
    asked = request.written or request.query
    if answer.searchable:
        return (
            f'pond_search: no matches for "{one_line(asked[:_QUOTED_CHARS])}" across '
            f"{answer.searchable} searchable messages in scope. Scope: {one_line(scope)}."
        )
    return (
        "pond_search: 0 searchable messages in scope - nothing is archived there yet, or the "
        f"filters leave nothing. Scope: {one_line(scope)}."
    )


def _group(number: int, group: HitGroup, numbers: Iterator[int]) -> Iterator[str]:
    whose = _whose(group.session)
    best = max((hit.score for hit in group.hits), default=0)
    among = max(group.searchable or group.session.messages, group.matched)
    share = f"{group.matched}/{among} matched"
    yield "\n" + rule(f"session [{number}] best {best:.2f}", share, *whose)
    if group.stretch is not None:
        yield from remarks(None, [f"stretch {group.stretch} between resets"])
    for hit in group.hits:
        first = f"[{next(numbers)}] {hit.score:.2f}"
        yield "\n" + rule(first, hit.role, for_marker(hit.timestamp), field(hit.message_id), *whose)
        yield from remarks(hit.sender, hit.labels)
        yield _snippet(hit)
        yield from aside_lines(hit)


def _snippet(hit: Hit) -> str:
    before = f"[{hit.chars_before} chars before] " if hit.chars_before else ""
    after = f" [+{hit.chars_after} more chars]" if hit.chars_after else ""
    return escape(before + hit.snippet + after)


def sessions(answer: SessionList, scope: str, omitted: int = 0) -> str:
    if not answer.sessions:
        nothing = f"pond_search: no sessions pass the filters. Scope: {one_line(scope)}."
        return "\n".join([nothing, *note_lines(answer.notes)])
    lines = [
        f"pond_search: {counted(answer.total, 'session')}, "
        f"showing the newest {len(answer.sessions)}.",
        _LIST_KEY,
        *note_lines(answer.notes),
    ]
    listed = zip_longest(answer.sessions, answer.file_actions[: len(answer.sessions)])
    for number, (session, actions) in enumerate(listed, 1):
        lines += _listed(number, session, actions)
    if (older := answer.total - len(answer.sessions)) > 0:
        how = "pass an earlier to_date" if omitted else "raise limit, or pass an earlier to_date"
        lines.append(f"\n... {counted(older, 'older session')}; {how}")
    return "\n".join(lines)


def _listed(number: int, session: Session, actions: str | None) -> Iterator[str]:
    span = " to ".join(for_marker(time or 0) for time in (session.started, session.ended))
    size = counted(session.messages, "message")
    yield "\n" + rule(f"session [{number}] {span}", size, *_whose(session))
    facts = {"file": actions, "repo": session.repo, "branch": session.branch}
    known = [f"{name}: {value}" for name, value in facts.items() if value]
    yield from remarks(None, [*known, *filter(None, [absence(session)])])
    yield escape(one_line(session.title or "(no title)"))


def absence(session: Session) -> str | None:
    if session.machine:
        return f"machine: {session.machine}"
    return "source gone" if session.gone else None


def _whose(session: Session) -> tuple[str, ...]:
    return field(session.project), field(session.source_agent), field(session.session_id)
