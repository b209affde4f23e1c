"""The catalog's rows, in the contract's terms."""

from typing import NamedTuple

import apsw

from pondpool.contract.requests import Role
from pondpool.contract.rows import Session, Turn


class MessageRow(NamedTuple):
    session: int
    position: int
    turn: int | None
    message_id: str
    role: Role
    timestamp: int
    sender: str | None
    rewound: int
    approved: int | None
    block: int
    slot: int

    @property
    def heading(self) -> Turn:
        remarks = labels(self.rewound, self.approved)
        return Turn(
            self.message_id, self.role, self.timestamp, "", sender=self.sender, labels=remarks
        )


MESSAGES = f"SELECT {', '.join(MessageRow._fields)} FROM message"


def labels(rewound: int, approved: int | None) -> tuple[str, ...]:
    verdict = () if approved is None else ("plan approved" if approved else "plan rejected",)
    return ("rewound", *verdict) if rewound else verdict


def session_row(db: apsw.Connection, row_id: int) -> Session:
    columns = db.execute(
        "SELECT session_id, source_agent, project, title, repo, branch, cwd, created_at,"
        " updated_at, spoken FROM session WHERE id = ?",
        (row_id,),
    ).get
    return Session(*columns)
