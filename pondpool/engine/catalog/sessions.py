"""Session rows: make, update and drop them, and find their parents."""

import msgspec

from pondpool.engine.archive.database import Database
from pondpool.engine.archive.store import ArchivedSession
from pondpool.engine.catalog.state import Owner, SessionState
from pondpool.harnesses.events import Facts
from pondpool.policy import keys

_MESSAGES = "(SELECT id FROM message WHERE session = ?)"

# A key names many sessions over time. The parent is the one that was current at the child's birth.
_ADOPT = """
    UPDATE session AS child SET parent_session_id = found.parent FROM (
        SELECT c.id, coalesce(
            (SELECT p.session_id FROM session p
             WHERE p.project = c.parent_key AND p.harness = c.harness AND p.id != c.id
               AND p.created_at <= c.created_at ORDER BY p.created_at DESC LIMIT 1),
            (SELECT p.session_id FROM session p
             WHERE p.project = c.parent_key AND p.harness = c.harness AND p.id != c.id
             ORDER BY p.created_at LIMIT 1)
        ) AS parent
        FROM derivation d JOIN session c ON c.id = d.session WHERE d.adopted
    ) AS found
    WHERE child.id = found.id AND child.parent_session_id IS NOT found.parent
"""


def owner(archived: ArchivedSession, facts: Facts) -> Owner:
    unknown = f"agent:{archived.agent}" if archived.agent else facts.cwd or ""
    return (
        facts.source_agent or archived.harness,
        facts.project or unknown,
        facts.agent_id,
        facts.parent_key,
        facts.repo,
    )


def create(catalog: Database, archived: ArchivedSession, belongs_to: Owner) -> int:
    catalog.db.execute(
        "INSERT INTO session (session_id, harness, source_agent, project, agent_id, parent_key,"
        " repo, created_at, updated_at) VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0)",
        (archived.session_id, archived.harness, *belongs_to),
    )
    return catalog.db.last_insert_rowid()


def update(catalog: Database, row: int, facts: Facts, state: SessionState) -> None:
    times = [time for time in (facts.created_at, state.first_time) if time is not None]
    catalog.db.execute(
        "UPDATE session SET parent_session_id = coalesce(?, parent_session_id),"
        " parent_message_id = ?, created_at = ?, updated_at = ?, title = ?, cwd = ?, branch = ?,"
        " deleted = ?, chat = ?, messages = ?, spoken = ?, stretches = ?, options = ?"
        " WHERE id = ?",
        (
            facts.parent_session_id,
            facts.parent_message_id,
            times[0],
            state.last_time,
            facts.title or state.prompt,
            facts.cwd,
            facts.branch,
            bool(facts.deleted),
            _is_chat(facts),
            state.messages,
            state.spoken,
            state.stretches,
            msgspec.json.encode(facts.options or {}).decode(),
            row,
        ),
    )


def _is_chat(facts: Facts) -> bool:
    has_key = facts.agent_id or (facts.source_agent or "").startswith("openclaw")
    return bool(facts.chat or (has_key and keys.is_chat(facts.project or "", facts.parent_key)))


def adopt(catalog: Database) -> None:
    catalog.db.execute(_ADOPT)


def is_fork(
    catalog: Database, other: int, archived: ArchivedSession, facts: Facts, began: int
) -> bool:
    """Whether the session in row `other`, which shares messages with `archived`, is the copy."""
    sql = "SELECT session_id, parent_session_id, created_at FROM session WHERE id = ?"
    session_id, parent, created_at = catalog.rows(sql, other)[0]
    if facts.parent_session_id == session_id:
        return False
    return bool(parent == archived.session_id or created_at > (facts.created_at or began))


def drop(catalog: Database, row: int) -> None:
    """Drop a session to be derived again, with its forks, which may now hold the originals."""
    db = catalog.db
    doomed, dropped = [row], set()
    while doomed:
        if (row := doomed.pop()) in dropped:
            continue
        dropped.add(row)
        forks = db.execute(
            f"SELECT DISTINCT session FROM message WHERE copy_of IN {_MESSAGES}", (row,)
        )
        doomed += [fork for (fork,) in forks]
        db.execute(
            f"INSERT INTO retired (message) SELECT id FROM {_MESSAGES};"
            f"DELETE FROM file WHERE message IN {_MESSAGES}; DELETE FROM message WHERE session = ?;"
            "DELETE FROM text WHERE session = ?; DELETE FROM speaker WHERE session = ?;"
            "DELETE FROM session WHERE id = ?",
            (row,) * 6,
        )
        sql = "SELECT archived, state FROM derivation WHERE session = ?"
        for archived, state in catalog.rows(sql, row):
            restart(catalog, archived, SessionState.decode(state))


def restart(catalog: Database, archived: int, state: SessionState) -> None:
    catalog.db.execute(
        "UPDATE derivation SET pending = 1, session = NULL, skipped = 0, state = ?"
        " WHERE archived = ?; DELETE FROM skipped WHERE archived = ?",
        (state.afresh().encode(), archived, archived),
    )
