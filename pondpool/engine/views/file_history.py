"""Find the sessions that changed a file, and their edits to it."""

from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from pondpool.contract.rows import Call
from pondpool.contract.views import FileHistory, FileRequest, FileSession
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.rows import session_row
from pondpool.engine.read.work import SessionWork
from pondpool.engine.search.filters import path_matches
from pondpool.engine.views.passage import bounded
from pondpool.work.arguments import path_in
from pondpool.work.calls import as_call

_MOST_MESSAGES = 10  # of one session
_CHANGES = """
    SELECT m.session, m.position, f.path
    FROM file f CROSS JOIN message m ON m.id = f.message CROSS JOIN session s ON s.id = m.session
    WHERE f.action != 'read' AND instr(f.path, :name) AND m.copy_of IS NULL
      AND (:project IS NULL OR coalesce(s.repo, s.project) = :project)
    ORDER BY m.timestamp DESC
"""


def file_history(catalog: Catalog, ids: Ids, request: FileRequest) -> FileHistory:
    name = request.path.replace("\\", "/").rstrip("/").rpartition("/")[2]
    is_it = cache(lambda path: path_matches(path, request.path))
    places: dict[int, set[int]] = {}
    for row, position, path in catalog.db.execute(
        _CHANGES, {"name": name, "project": request.project}
    ):
        if ids.sees(row) and is_it(path):
            places.setdefault(row, set()).add(position)

    def edits(row: int) -> Iterator[Call]:
        work = SessionWork(catalog, ids, row)
        for position in sorted(places[row])[-_MOST_MESSAGES:]:
            for step in work.steps(position, position + 1):
                call = as_call(step, edits=True, bodies=True)
                own = tuple(edit for edit in call.edits if is_it(edit.path))
                if own or is_it(path_in(step.arguments) or "/"):
                    yield bounded(replace(call, edits=own, output=""))

    shown = list(places)[request.offset : request.offset + request.limit]
    sessions = (
        FileSession(session_row(catalog.db, row), tuple(edits(row)), len(places[row]))
        for row in shown
    )
    return FileHistory(tuple(sessions), len(places))
