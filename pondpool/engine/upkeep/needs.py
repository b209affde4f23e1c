"""Find the other sessions that a harness needs in order to resume one."""

from collections.abc import Iterator
from contextlib import closing

from pondpool.config import Config
from pondpool.engine.archive.store import Archive, ArchivedSession
from pondpool.engine.catalog.reader import Catalog
from pondpool.harnesses import FORMATS, load_harness
from pondpool.harnesses.base import Continuer

_SUBAGENTS = """
    SELECT d.archived FROM session s JOIN derivation d ON d.session = s.id
    WHERE s.parent_session_id = ? AND s.harness = ? AND coalesce(s.agent_id, '') = ?
      AND s.source_agent GLOB '*/subagent' AND NOT d.adopted
"""
_IS_NEEDED = """
    SELECT count(*) FROM session WHERE harness = ?2
    AND ((session_id = ?1 AND source_agent GLOB '*/subagent') OR (?3 AND parent_session_id = ?1))
"""
_HOLDERS = """
    harness = ?1
    AND (session_id = ?2 OR id IN (SELECT session FROM stream WHERE instr(name, ?2 || '.jsonl')))
"""


def needed_with(
    config: Config, archive: Archive, archived: ArchivedSession
) -> tuple[list[ArchivedSession], list[str]]:
    """List a session's subagents and the sessions that it continues, and name any that are lost."""
    found, missing = [archived], []
    with closing(Catalog(config)) as catalog, catalog.snapshot():
        is_usable = catalog.meta.get("archive") == archive.meta("identity")
        for each in found:  # the list grows as it is gone through
            names = each.session_id, each.harness, each.agent
            rows = [row for (row,) in catalog.db.execute(_SUBAGENTS, names) if is_usable]
            children = [child for row in rows for child in archive.sessions("id = ?", row)]
            children += archive.starting_with(f"{each.session_id}/")
            found += (
                c for c in dict.fromkeys(children) if c.harness == each.harness and c not in found
            )
    for each in found:
        for base in _bases(archive, each):
            holders = _holders(archive, each.harness, base)
            found += (holder for holder in holders if holder not in found)
            if not holders:
                missing.append(f"{base}: {each.session_id} continues it, but it was never archived")
    return found[1:], missing


def continued_by(archive: Archive, archived: ArchivedSession) -> list[ArchivedSession]:
    """List the sessions whose files hold this one's earlier history, nearest first."""
    found = [archived]
    for each in found:  # the list grows as it is gone through
        for base in _bases(archive, each):
            found += (one for one in _holders(archive, each.harness, base) if one not in found)
    return found[1:]


def comes_along(config: Config, archived: ArchivedSession) -> bool:
    """Whether another session may need this one: it is a subagent, or one that a fork continues."""
    is_continued = archived.harness in FORMATS and isinstance(
        load_harness(archived.harness), Continuer
    )
    with closing(Catalog(config)) as catalog, catalog.snapshot():
        names = archived.session_id, archived.harness, is_continued
        return bool(catalog.db.execute(_IS_NEEDED, names).get)


def _holders(archive: Archive, harness: str, base: str) -> list[ArchivedSession]:
    named = archive.sessions(_HOLDERS, harness, base)
    return [each for each in named if _has_transcript(archive, each)]


def _has_transcript(archive: Archive, archived: ArchivedSession) -> bool:
    return any(each.kind == "transcript" for each in archive.generations(archived.id))


def _bases(archive: Archive, archived: ArchivedSession) -> Iterator[str]:
    for generation in archive.generations(archived.id):
        harness = load_harness(generation.format)
        if generation.kind == "transcript" and isinstance(harness, Continuer):
            header = next(archive.contents(generation.id)).partition(b"\n")[0]
            if base := harness.continues(header):
                yield base
