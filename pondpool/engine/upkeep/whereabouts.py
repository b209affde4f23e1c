"""What `resume` must know of a session beyond its rows: its kin, and where its files belong."""

import os
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from pondpool.config import Config
from pondpool.contract.rows import Session
from pondpool.engine.archive import forgotten
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.store import Archive, ArchivedSession, unknown_session
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.upkeep.needs import continued_by
from pondpool.harnesses import load_harness
from pondpool.harnesses.base import Exporter, Rebuilder
from pondpool.harnesses.copies import Origin
from pondpool.registry import HARNESSES

_ROW = """
    SELECT d.archived, s.parent_session_id FROM session s JOIN derivation d ON d.session = s.id
    WHERE (s.session_id, s.source_agent, s.project) = (?, ?, ?)
"""


class Whereabouts(Struct, frozen=True):
    """Where a session stands in the archive. Its ids are qualified, and so name one session."""

    origins: dict[str, Origin]
    """The session, and then those whose files hold its earlier history, nearest first."""
    parent: str | None
    root: Path | None
    """The folder to restore it into, if it is gone and its client can load it from a file."""
    is_imported: bool
    """Its client loads a file by a command, and does not look for it in `root`."""


def whereabouts(config: Config, session: Session) -> Whereabouts:
    with explained(config.places.data):
        if (archive := Archive.existing(config.places.archive)) is None:
            raise unknown_session(session.session_id)
        with closing(archive), archive.db, closing(Catalog(config)) as catalog, catalog.snapshot():
            names = session.session_id, session.source_agent, session.project
            if (found := catalog.db.execute(_ROW, names).fetchone()) is None:
                raise unknown_session(session.session_id)
            archived, erased = archive.session(found[0]), forgotten.Everywhere(archive)
            origins = {
                each.qualified: forgotten.current_edition(erased, each)
                for each in (archived, *continued_by(archive, archived))
            }
            parent = found[1] and f"{found[1]}@{archived.agent or archived.harness}"
            way_back = _way_back(config, archive, archived) if session.gone else (None, False)
    return Whereabouts(origins, parent, *way_back)


def _way_back(
    config: Config, archive: Archive, archived: ArchivedSession
) -> tuple[Path | None, bool]:
    transcripts = (each for each in archive.generations(archived.id) if each.kind == "transcript")
    best = max(transcripts, key=lambda each: each.rank, default=None)
    if best is None or best.format != archived.harness:
        return None, False
    harness, location = load_harness(best.format), Path(os.fsdecode(best.location))
    is_file = bool(best.origin)
    if not is_file and isinstance(harness, Rebuilder):
        is_file = harness.rebuild(b"".join(archive.contents(best.id)).split(b"\n")) is not None
    is_imported = not is_file and isinstance(harness, Exporter)
    roots = HARNESSES[archived.harness].roots.find(config.environment)
    roots.sort(key=lambda root: (not location.is_relative_to(root), not root.exists()))
    return roots[0] if roots and (is_file or is_imported) else None, is_imported
