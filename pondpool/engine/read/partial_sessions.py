"""Describe a session by its stretches in reach alone: its title is somebody's first words."""

import apsw
from msgspec.structs import replace

from pondpool.contract.rows import (
    Answer,
    MessageView,
    SearchAnswer,
    Session,
    SessionList,
    SessionPage,
)
from pondpool.engine.read.ids import Ids


def narrowed(db: apsw.Connection, ids: Ids, answer: Answer) -> Answer:
    if not ids.stretches:
        return answer
    sql = "SELECT session_id FROM session WHERE id = ?"
    rows = {db.execute(sql, (row,)).get: row for row in ids.stretches}

    def described(session: Session) -> Session:
        if (row := rows.get(session.session_id)) is None:
            return session
        started, ended, spoken = db.execute(
            "SELECT min(timestamp), max(timestamp), count(turn) FROM message"
            f" WHERE session = ? AND {ids.in_reach(row)}",
            (row,),
        ).get
        return replace(session, title=None, started=started, ended=ended, messages=spoken)

    match answer:
        case SessionPage() | MessageView():
            return replace(answer, session=described(answer.session))
        case SessionList():
            return replace(answer, sessions=tuple(map(described, answer.sessions)))
        case SearchAnswer():
            groups = (replace(group, session=described(group.session)) for group in answer.groups)
            return replace(answer, groups=tuple(groups))
    return answer
