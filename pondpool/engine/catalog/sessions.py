"""Make, update and drop session rows, and keep each session's state between batches."""

import zlib
from typing import Self

import msgspec
from msgspec import Struct, field

from pondpool.engine.archive.database import Database
from pondpool.engine.archive.store import Archive, ArchivedSession
from pondpool.engine.catalog.records import Bookmark
from pondpool.harnesses.events import Facts
from pondpool.policy import keys
from pondpool.registry import CHATS

Owner = tuple[str, str, str | None, str | None, str | None]
"""A session's source_agent, project, agent_id, parent_key and repo."""


class GenerationProgress(Struct, array_like=True):
    """How far one generation has been derived."""

    size: int = 0
    """The generation's size when it was last parsed to its end."""
    bookmark: Bookmark = field(default_factory=Bookmark)
    facts: Facts = field(default_factory=Facts)
    stretch: int = 1
    is_stretch_empty: bool = True
    latest_response: int = 0
    """The row of the latest assistant message."""
    text: int = 0
    """The `text` row of the open block."""


class EnteredFile(Struct, array_like=True):
    """How a side file was taken into the catalog."""

    version: tuple[int, int, str | None]
    time: int | None = None
    """That of its own message, if it has one."""
    was_reported: bool = False


class Tail(Struct, array_like=True):
    """What is known of a session's lines of the prompt history."""

    held: dict[str, bool] = field(default_factory=dict)
    """For each prompt, whether the transcript holds it."""
    compared: int = 0
    """How many of the transcript's messages the others were compared with."""
    rows: int = 0
    """How many messages, at the session's end, those others make."""
    before: tuple[int | None, int | None, str | None] = (None, None, None)
    """The session's first time, last time and first prompt without them."""


class SessionState(Struct, array_like=True):
    """What the catalog remembers of a session between batches, in `derivation.state`."""

    epoch: int = 0
    progress: dict[int, GenerationProgress] = field(default_factory=dict)
    began: dict[int, int] = field(default_factory=dict)
    """The time of each generation's first message, which is the order they are derived in."""
    owner: Owner | None = None
    """The owner of the session's row, or the one that its next row will have."""
    messages: int = 0
    spoken: int = 0
    stretches: int = 1
    first_time: int | None = None
    last_time: int | None = None
    prompt: str | None = None
    branches: dict[str, int] = field(default_factory=dict)
    """How many messages each branch has."""
    places: list[tuple[int, int]] = field(default_factory=list)
    """The `Place` of each live turn, with the position of its first message."""
    cuts: set[str] = field(default_factory=set)
    """The streams whose `Cut` has been made."""
    committing: dict[str, str] = field(default_factory=dict)
    """The `git commit` calls that await their results."""
    outputs: dict[str, str] = field(default_factory=dict)
    """The name of each saved output that a message tells of, with the id of that message."""
    files: dict[str, EnteredFile] = field(default_factory=dict)
    tail: Tail = field(default_factory=Tail)

    @classmethod
    def decode(cls, data: bytes | None) -> Self:
        return msgspec.msgpack.decode(zlib.decompress(data), type=cls) if data else cls()

    def encode(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self), 1)

    def afresh(self) -> "SessionState":
        """Return an empty state that keeps the owner and the generations' order."""
        return SessionState(self.epoch, began=self.began, owner=self.owner)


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
        " deleted = ?, chat = ?, messages = ?, spoken = ?, stretches = ?, options = ?,"
        " branches = ?"
        " WHERE id = ?",
        (
            facts.parent_session_id or facts.handed_from,
            facts.parent_message_id,
            times[0],
            state.last_time,
            facts.title or state.prompt,
            facts.cwd,
            max(state.branches, key=state.branches.__getitem__, default=facts.branch),
            bool(facts.deleted),
            _is_chat(facts, state.owner),
            state.messages,
            state.spoken,
            state.stretches,
            msgspec.json.encode(facts.options or {}).decode(),
            msgspec.json.encode(list(state.branches)).decode(),
            row,
        ),
    )


def locate(catalog: Database, row: int, archive: Archive, archived: ArchivedSession) -> None:
    """Note where the session came from, and whether its harness has it here."""
    is_absent = not archive.is_sighted(archived.id)
    catalog.db.execute(
        "UPDATE session SET machine = ?, elsewhere = ?, gone = deleted OR ? WHERE id = ?",
        (archived.machine or archive.machine, bool(archived.machine), is_absent, row),
    )


def _is_chat(facts: Facts, belongs_to: Owner | None) -> bool:
    if belongs_to and belongs_to[0].partition("/")[0] in CHATS:
        return True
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
            f"DELETE FROM part WHERE message IN {_MESSAGES};"
            f"DELETE FROM file WHERE message IN {_MESSAGES}; DELETE FROM message WHERE session = ?;"
            "DELETE FROM text WHERE session = ?; DELETE FROM speaker WHERE session = ?;"
            "DELETE FROM total WHERE session = ?; DELETE FROM session WHERE id = ?",
            (row,) * 8,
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
