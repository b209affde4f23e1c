"""What the catalog knows of who spoke where, for a caller on a key that people may share."""

import apsw

from pondpool.contract.scope import Guest, Sender, Share
from pondpool.engine.catalog.reader import Catalog
from pondpool.policy import senders

# A direct chat whose key is lost, and whose project is thus `agent:<id>`, may have had this one.
_WRITTEN = """
    SELECT DISTINCT sender_id, channel FROM session s JOIN speaker ON speaker.session = s.id
    WHERE s.project IN (:key, 'agent:' || :agent) AND lower(s.agent_id) = :agent
      AND sender_id != '' AND NOT in_group
"""
_CANDIDATES = """
    SELECT id, session_id, stretches FROM session WHERE lower(agent_id) = :agent AND id IN (
        SELECT session FROM speaker WHERE sender_id = :sender
        UNION SELECT id FROM session WHERE session_id = :session)
"""
# Each child comes with the stretch that its parent was in when it was spawned.
_CHILDREN = """
    SELECT child.session_id, (
        SELECT max(stretch) FROM message WHERE session = ? AND timestamp <= child.created_at)
    FROM session child WHERE parent_session_id = ? AND parent_key IS NOT NULL
"""


def share_of(catalog: Catalog, guest: Guest) -> Share | None:
    """What `guest` is kept to, or None if nobody shares its key."""
    db, names = catalog.db, {"key": guest.key, "agent": guest.agent}
    written = (Sender(*row) for row in db.execute(_WRITTEN, names))
    # An import may bring in another's chats between this judgement and the answer.
    if not (catalog.importing or senders.is_shared(written, guest.sender)):
        return None
    names |= {"sender": guest.sender.id, "session": guest.session_id or ""}
    whole: set[str] = set()
    parts: set[tuple[str, int]] = set()
    for row, session_id, last in db.execute(_CANDIDATES, names):
        is_current = session_id == guest.session_id
        own = {
            number
            for number, speakers in enumerate(_speakers(db, row, last), 1)
            if senders.is_own(speakers, guest.sender, is_current=is_current and number == last)
        }
        if len(own) == last:
            whole.add(session_id)
        else:
            parts.update((session_id, number) for number in own)
        if is_current:
            children = db.execute(_CHILDREN, (row, session_id))
            whole.update(child for child, born in children if born in own or len(own) == last)
    return Share(frozenset(whole), frozenset(parts))


def _speakers(db: apsw.Connection, session: int, count: int) -> list[set[Sender | None]]:
    stretches: list[set[Sender | None]] = [set() for _ in range(count)]
    sql = "SELECT stretch, sender_id, channel FROM speaker WHERE session = ?"
    for stretch, sender_id, channel in db.execute(sql, (session,)):
        stretches[stretch - 1].add(Sender(sender_id, channel) if sender_id else None)
    return stretches
