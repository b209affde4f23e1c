"""Find the session that the operator means, from the archive alone."""

from pondpool.contract.errors import RecallError
from pondpool.engine.archive.store import Archive, ArchivedSession, printable

_SHORTEST_PREFIX = 8
_MOST_LISTED = 20


def qualified(archived: ArchivedSession) -> str:
    return f"{archived.session_id}@{archived.agent or archived.harness}"


def starting_with(archive: Archive, prefix: str) -> list[ArchivedSession]:
    return archive.sessions("session_id > ? AND session_id < ?", prefix, prefix + "\U0010ffff")


def find_session(archive: Archive, given: str) -> ArchivedSession:
    """By its id, by `id@agent` or `id@harness`, or by the start of its id."""
    given = printable(given)
    bare = given.rpartition("@")[0]
    found = archive.sessions("session_id = ?", given) or [
        archived
        for archived in archive.sessions("session_id = ?", bare)
        if qualified(archived) == given
    ]
    if not found and len(given) >= _SHORTEST_PREFIX:
        found = [s for s in starting_with(archive, given) if "/" not in s.session_id[len(given) :]]
    if not found:
        raise unknown_session(given)
    if len(found) > 1:
        names = ", ".join(map(qualified, found[:_MOST_LISTED]))
        raise RecallError("invalid", f"{given} names several sessions; give one of {names}")
    return found[0]


def unknown_session(given: str) -> RecallError:
    return RecallError("not_found", f"session not found: {given}; `pondpool session` lists them")
