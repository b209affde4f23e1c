"""Import the export of a chat service, or of a pond."""

from contextlib import closing
from functools import partial
from pathlib import Path

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.reports import Progress, SyncReport
from pondpool.engine.archive.store import Archive, printable
from pondpool.engine.catalog.reader import Catalog, as_list, id_key
from pondpool.engine.sync.chunks import blamed_on_source
from pondpool.engine.sync.run import sync, take
from pondpool.harnesses import load_harness
from pondpool.harnesses.base import SourceError
from pondpool.harnesses.exports import format_of
from pondpool.harnesses.pond import STREAM, OpenClawInPond, Pond


def import_export(config: Config, file: Path, progress: Progress | None = None) -> SyncReport:
    """Add what is new in a zip from ChatGPT or claude.ai, or in the JSON that it holds."""
    try:
        with blamed_on_source():
            harness = load_harness(format_of(file))
    except SourceError as error:
        raise RecallError("invalid", f"{printable(file)}: {error}") from None
    return take(config, harness, file.absolute(), progress=progress)


def import_pond_export(config: Config, file: Path, progress: Progress) -> list[SyncReport]:
    """Add what only a pond holds, from the JSONL that `pond copy` writes."""
    sync(config, progress=progress)  # so that the harnesses' own copies come first
    held = _held(config)
    with closing(Catalog(config)) as catalog:
        kinds = OpenClawInPond(held), Pond(held, partial(_times_in_twins, catalog, held))
        return [take(config, kind, file, progress=progress) for kind in kinds]


def _held(config: Config) -> set[tuple[str, str]]:
    if not (archive := Archive.existing(config.places.archive)):
        return set()
    own = "SELECT session FROM stream WHERE name != ? AND kind = 'transcript'"
    with closing(archive):
        rows = archive.rows(f"SELECT harness, session_id FROM session WHERE id IN ({own})", STREAM)
        return {(harness, session_id) for harness, session_id in rows}


def _times_in_twins(
    catalog: Catalog, held: set[tuple[str, str]], harness: str, ids: list[str]
) -> set[int]:
    """The times of all messages in the harness's own sessions that have one of these messages."""
    wanted = set(ids)
    with catalog.snapshot():
        found = catalog.db.execute(
            "SELECT s.id, s.session_id, m.message_id FROM message m JOIN session s"
            " ON s.id = m.session WHERE m.id_key IN (SELECT value FROM json_each(?))",
            (as_list(map(id_key, ids)),),
        )
        twins = {row for row, name, own in found if own in wanted and (harness, name) in held}
        sql = "SELECT timestamp FROM message WHERE session IN (SELECT value FROM json_each(?))"
        return {time for (time,) in catalog.db.execute(sql, (as_list(twins),))}
