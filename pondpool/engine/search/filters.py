"""The filters that choose whole sessions. They only ever narrow what is in reach."""

import apsw

from pondpool.contract.requests import SearchRequest
from pondpool.engine import projects

Sessions = frozenset[int] | None
"""Row ids; None for all."""

_CONDITIONS = {
    "project": "instr(project, :project)",
    "session_id": "session_id = :session_id",
    "source_agent": "instr(source_agent || '/', rtrim(:source_agent, '/') || '/') = 1",
}
_FILE_USES = """
    SELECT DISTINCT m.session, f.action FROM file f CROSS JOIN message m ON m.id = f.message
    WHERE instr(f.path, :name) AND instr('/' || replace(f.path, '\\', '/') || '/', :path)
"""
_RELATIVE_FILE_USES = """
    SELECT DISTINCT m.session, f.action
    FROM file f CROSS JOIN message m ON m.id = f.message CROSS JOIN session s ON s.id = m.session
    WHERE instr(f.path, :name) AND instr('/' || s.cwd || '/' || f.path || '/', :path)
"""


def filtered_sessions(db: apsw.Connection, visible: Sessions, request: SearchRequest) -> Sessions:
    chosen = visible
    values = {name: value for name in _CONDITIONS if (value := getattr(request, name))}
    if values:
        where = " AND ".join(_CONDITIONS[name] for name in values)
        rows = db.execute(f"SELECT id FROM session WHERE {where}", values)
        chosen = _among(chosen, frozenset(row_id for (row_id,) in rows))
    if request.repo:
        chosen = _among(chosen, frozenset(projects.in_repo(request.repo, projects.places(db))))
    if request.file:
        chosen = _among(chosen, frozenset(file_uses(db, request.file)))
    return chosen


def file_uses(db: apsw.Connection, path: str) -> dict[int, set[str]]:
    """What each session did to a file or under a folder, named by any whole parts of its path."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "~")]
    if not parts:
        return {}
    values = {"name": parts[-1], "path": f"/{'/'.join(parts)}/"}
    uses: dict[int, set[str]] = {}
    for sql in (_FILE_USES, _RELATIVE_FILE_USES)[: len(parts)]:
        for session, action in db.execute(sql, values):
            uses.setdefault(session, set()).add(action)
    return uses


def _among(chosen: Sessions, others: frozenset[int]) -> frozenset[int]:
    return others if chosen is None else chosen & others
