"""Answers as JSON, in the shapes that docs/commands.md promises."""

from itertools import zip_longest

from msgspec.structs import asdict

from pondpool import registry
from pondpool.contract.notes import is_partial
from pondpool.contract.rows import (
    Brief,
    Call,
    MessageView,
    Noted,
    Report,
    SearchAnswer,
    Session,
    SessionList,
    SessionPage,
    Spent,
    Table,
    Turn,
    Usage,
)
from pondpool.contract.times import as_iso
from pondpool.contract.views import Entry, Passage

Json = dict[str, object]


def resume_command(session: Session) -> str | None:
    """The harness's own command to carry on with this session. Subagents have none."""
    if session.gone:
        return None
    return registry.resume_command(
        session.source_agent, session.session_id, session.project, session.cwd
    )


def hits(answer: SearchAnswer, *, by_time: bool) -> Json:
    found = [(group.session, hit) for group in answer.groups for hit in group.hits]
    found.sort(key=lambda pair: pair[1].timestamp if by_time else pair[1].score, reverse=True)
    listed = [
        {
            "session_id": session.session_id,
            "message_id": hit.message_id,
            "project": session.project,
            "source_agent": session.source_agent,
            "role": hit.role,
            "timestamp": as_iso(hit.timestamp),
            "score": hit.score,
            "snippet": hit.snippet,
            "sender": hit.sender,
            "labels": hit.labels,
            "asides": list(map(asdict, hit.asides)),
            "machine": session.machine,
            "gone": session.gone,
            "resume": resume_command(session),
        }
        for session, hit in found
    ]
    return {"hits": listed, **notes(answer)}


def sessions(answer: SessionList) -> Json:
    pairs = zip_longest(answer.sessions, answer.file_actions)
    listed = [{**_session(session), "file_actions": actions} for session, actions in pairs]
    return {"sessions": listed, "total": answer.total, **notes(answer)}


def page(answer: SessionPage) -> Json:
    return {
        "session": _session(answer.session),
        "messages": list(map(_turn, answer.turns)),
        "lead": list(map(_call, answer.lead)),
        "earlier": answer.earlier,
        "later": answer.later,
        "subagents": list(map(_session, answer.subagents)),
        **notes(answer),
    }


def passage(answer: Passage) -> Json:
    return {
        "session": _session(answer.session),
        "messages": list(map(_entry, answer.entries)),
        "parent": answer.parent and _session(answer.parent),
        "subagents": list(map(_session, answer.subagents)),
        "forks": list(map(_session, answer.forks)),
        **notes(answer),
    }


def brief(answer: Brief) -> Json:
    return {**_brief(answer), **notes(answer)}


def report(answer: Report) -> Json:
    briefs = list(map(_brief, answer.briefs))
    return {"briefs": briefs, "sessions_left_out": answer.sessions_left_out, **notes(answer)}


def message(answer: MessageView) -> Json:
    return {
        "session": _session(answer.session),
        "message": {**_turn(answer.target), "parts": list(map(asdict, answer.parts))},
        "before": list(map(_turn, answer.before)),
        "after": list(map(_turn, answer.after)),
        **notes(answer),
    }


def table(answer: Table) -> Json:
    return {"columns": answer.columns, "rows": answer.rows, **notes(answer)}


def usage(answer: Usage) -> Json:
    rows = [{answer.by: row.key, **_spent(row)} for row in answer.rows]
    return {
        "by": answer.by,
        "rows": rows,
        "total": _spent(answer.total),
        "rows_left_out": answer.rows_left_out,
        "unpriced_models": answer.unpriced_models,
        **notes(answer),
    }


def notes(answer: Noted) -> Json:
    """The keys that every answer has."""
    return {"notes": answer.notes, "partial": is_partial(answer.notes)}


def _session(session: Session) -> Json:
    return {
        **asdict(session),
        "started": session.started and as_iso(session.started),
        "ended": session.ended and as_iso(session.ended),
        "resume": resume_command(session),
    }


def _turn(turn: Turn) -> Json:
    fields = {**asdict(turn), "timestamp": as_iso(turn.timestamp)}
    fields["parts"] = [asdict(part) for part in fields.pop("summaries")]
    return {**fields, "calls": list(map(_call, turn.calls))}


def _entry(entry: Entry) -> Json:
    return {
        **asdict(entry),
        "timestamp": as_iso(entry.timestamp),
        "parts": list(map(asdict, entry.parts)),
        "calls": list(map(_call, entry.calls)),
    }


def _spent(row: Spent) -> Json:
    fields = asdict(row)
    del fields["key"], fields["session"]
    return {**fields, "title": row.session.title} if row.session else fields


def _call(call: Call) -> Json:
    return {**asdict(call), "edits": list(map(asdict, call.edits))}


def _brief(answer: Brief) -> Json:
    fields = asdict(answer)
    del fields["notes"]
    return {
        **fields,
        "session": _session(answer.session),
        "started": answer.started and as_iso(answer.started),
        "ended": answer.ended and as_iso(answer.ended),
        "check": answer.check and _call(answer.check),
        "errors": list(map(_call, answer.errors)),
    }
