"""The catalog's rows, in the contract's terms."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import apsw
from msgspec.structs import replace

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
    " updated_at, spoken, iif(elsewhere, machine, NULL), gone FROM session"
)


def labels(rewound: int, approved: int | None) -> tuple[str, ...]:
    verdict = () if approved is None else ("plan approved" if approved else "plan rejected",)
    return ("rewound", *verdict) if rewound else verdict


def session_row(db: apsw.Connection, row_id: int) -> Session:
    return _session(db.execute(f"{_SESSIONS} WHERE id = ?", (row_id,)).get)


def session_rows(db: apsw.Connection, row_ids: Iterable[int]) -> dict[int, Session]:
    sql = f"{_SESSIONS} WHERE id IN (SELECT value FROM json_each(?))"
    return {row[0]: _session(row) for row in db.execute(sql, (as_list(row_ids),))}


def _session(row: Sequence[Any]) -> Session:
    return replace(Session(*row[1:-1]), gone=bool(row[-1]))
