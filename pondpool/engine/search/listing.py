"""A search without a query: the sessions that pass the filters, newest first."""

import apsw
import msgspec

from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import SessionList
from pondpool.engine.index import layout
from pondpool.engine.read.rows import session_row
from pondpool.engine.search.filters import Sessions, file_uses
from pondpool.engine.search.subset import Subset
from pondpool.harnesses.events import OBSERVER, REVIEW

_MOST_STRETCHES = 65_000  # tantivy's limit on buckets


def sessions_of(subset: Subset) -> frozenset[int]:
    stretches = subset.view.per_stretch(subset.within(None), _MOST_STRETCHES)
    return frozenset(layout.split_stretch_key(key)[0] for key in stretches)


def list_sessions(
    db: apsw.Connection, chosen: Sessions, request: SearchRequest, notes: tuple[str, ...]
) -> SessionList:
    unlisted = [kind for kind in (REVIEW, OBSERVER) if kind != request.source_agent]
    rows = db.execute(
        "SELECT id FROM session WHERE messages AND source_agent NOT IN"
        " (SELECT value FROM json_each(?)) ORDER BY updated_at DESC, session_id",
        (msgspec.json.encode([] if request.session_id else unlisted).decode(),),
    )
    listed = [row_id for (row_id,) in rows if chosen is None or row_id in chosen]
    shown = listed[: request.limit]
    uses = file_uses(db, request.file) if request.file else {}
    return SessionList(
        sessions=tuple(session_row(db, row_id) for row_id in shown),
        total=len(listed),
        file_actions=tuple(", ".join(sorted(uses[row_id])) for row_id in shown if uses),
        notes=notes,
    )
