"""Redact rows on their way out.

Backends redact whole texts before they cut them. This second pass covers the rest: names, titles,
cells that SQL has put together, and patterns that are newer than the stored text.
"""

from collections.abc import Callable
from typing import assert_never

from msgspec.structs import replace

from pondpool.contract.rows import (
    Answer,
    HitGroup,
    MessageView,
    Relayed,
    SearchAnswer,
    Session,
    SessionList,
    SessionPage,
    Table,
    Turn,
)

Redact = Callable[[str], str]


def redact_answer(answer: Answer, redact: Redact) -> Answer:
    answer = replace(answer, notes=tuple(map(redact, answer.notes)))
    match answer:
        case SearchAnswer():
            groups = tuple(_group(group, redact) for group in answer.groups)
            return replace(answer, groups=groups)
        case SessionList():
            sessions = tuple(_session(session, redact) for session in answer.sessions)
            return replace(answer, sessions=sessions)
        case SessionPage():
            return replace(
                answer,
                session=_session(answer.session, redact),
                turns=_turns(answer.turns, redact),
                subagents=tuple(_session(child, redact) for child in answer.subagents),
            )
        case MessageView():
            # The target stays as the backend redacted it: its offsets must not move.
            return replace(
                answer,
                session=_session(answer.session, redact),
                before=_turns(answer.before, redact),
                after=_turns(answer.after, redact),
            )
        case Table():
            rows = tuple(
                tuple(redact(cell) if isinstance(cell, str) else cell for cell in row)
                for row in answer.rows
            )
            return replace(answer, columns=tuple(map(redact, answer.columns)), rows=rows)
        case Relayed():
            return replace(answer, text=redact(answer.text))
        case _:
            assert_never(answer)


def _session(session: Session, redact: Redact) -> Session:
    title = session.title and redact(session.title)
    return replace(session, project=redact(session.project), title=title)


def _group(group: HitGroup, redact: Redact) -> HitGroup:
    hits = tuple(replace(hit, snippet=redact(hit.snippet)) for hit in group.hits)
    return replace(group, session=_session(group.session, redact), hits=hits)


def _turns(turns: tuple[Turn, ...], redact: Redact) -> tuple[Turn, ...]:
    return tuple(
        replace(
            turn,
            text=redact(turn.text),
            summaries=tuple(
                replace(part, text=redact(part.text)) if part.text else part
                for part in turn.summaries
            ),
        )
        for turn in turns
    )
