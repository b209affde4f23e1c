"""Name the records that could not be parsed."""

import apsw

from pondpool.contract.reports import Problem

MOST_PROBLEMS = 50
NO_MEMORY = "too large for the memory at hand; allow more, then run `pondpool verify --rebuild`"


def skipped_record(harness: str, location: str, line: int, reason: str) -> Problem:
    return Problem(harness, location, f"{reason}; the record is archived but not searchable", line)


def recorded(db: apsw.Connection) -> list[Problem]:
    """The latest first."""
    rows = db.execute(
        "SELECT d.harness, s.location, s.line, s.reason FROM skipped s"
        " JOIN derivation d USING (archived) ORDER BY s.rowid DESC LIMIT ?",
        (MOST_PROBLEMS,),
    )
    return [skipped_record(*row) for row in rows]
