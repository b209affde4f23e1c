"""The catalog's rows, in the contract's terms."""

from collections.abc import Iterable
from typing import NamedTuple

import apsw

from pondpool.contract.rows import Role, Session, Turn
from pondpool.engine.catalog.reader import as_list


class MessageRow(NamedTuple):
    """The columns of a message that reading needs. Its text is stored apart."""

    session: int
    position: int
    turn: int | None
    message_id: str
    role: Role
    timestamp: int
    sender: str | None
    rewound: int
    approved: int | None
    text_id: int
    slot: int
    stretch: int

    @property
    def heading(self) -> Turn:
        remarks = labels(self.rewound, self.approved)
        return Turn(
            self.message_id, self.role, self.timestamp, "", sender=self.sender, labels=remarks
        )


MESSAGES = f"SELECT {', '.join(MessageRow._fields)} FROM message"
_SESSIONS = (
    "SELECT id, session_id, source_agent, project, title, repo, branch, cwd, created_at,"
    " updated_at, spoken FROM session"
)


def labels(rewound: int, approved: int | None) -> tuple[str, ...]:
    verdict = () if approved is None else ("plan approved" if approved else "plan rejected",)
    return ("rewound", *verdict) if rewound else verdict


def session_row(db: apsw.Connection, row_id: int) -> Session:
    return Session(*db.execute(f"{_SESSIONS} WHERE id = ?", (row_id,)).get[1:])


def session_rows(db: apsw.Connection, row_ids: Iterable[int]) -> dict[int, Session]:
    sql = f"{_SESSIONS} WHERE id IN (SELECT value FROM json_each(?))"
    return {row_id: Session(*columns) for row_id, *columns in db.execute(sql, (as_list(row_ids),))}
