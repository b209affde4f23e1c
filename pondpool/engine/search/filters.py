"""How the engine honours each filter of a search. A filter only ever narrows the scope."""

from collections.abc import Callable, Iterable
from typing import Any

import apsw
from tantivy import Query

from pondpool.contract import times
from pondpool.contract.requests import SearchRequest
from pondpool.engine import projects
from pondpool.engine.index import analysis, layout
from pondpool.engine.search import clauses

Sessions = frozenset[int] | None
"""Row ids; None for all."""

SessionFilter = Callable[[apsw.Connection, Any], Iterable[int]]

_FILE_USES = """
    SELECT DISTINCT m.session, f.action FROM file f CROSS JOIN message m ON m.id = f.message
    WHERE instr(f.path, :name) AND instr('/' || replace(f.path, '\\', '/') || '/', :path)
"""
_RELATIVE_FILE_USES = """
    SELECT DISTINCT m.session, f.action
    FROM file f CROSS JOIN message m ON m.id = f.message CROSS JOIN session s ON s.id = m.session
    WHERE instr(f.path, :name) AND instr('/' || s.cwd || '/' || f.path || '/', :path)
"""
# Either hash may be the shorter.
_COMMITTERS = """
    SELECT session FROM message INDEXED BY message_with_commits CROSS JOIN json_each(commits)
    WHERE commits IS NOT NULL AND instr(commits, substr(?1, 1, 7))
      AND 1 IN (instr(value ->> 0, ?1), instr(?1, value ->> 0))
"""


def filtered_sessions(db: apsw.Connection, visible: Sessions, request: SearchRequest) -> Sessions:
    chosen = visible
    for name, value in request.filters.items():
        if name not in BY_MESSAGE:
            passing = frozenset(BY_SESSION[name](db, value))
            chosen = passing if chosen is None else chosen & passing
    return chosen


def message_filters(request: SearchRequest) -> list[Query]:
    given = request.filters.items()
    return [BY_MESSAGE[name](value) for name, value in given if name in BY_MESSAGE]


def file_uses(db: apsw.Connection, path: str) -> dict[int, set[str]]:
    """What each session did to a file or under a folder, named by any whole parts of its path."""
    parts = _parts_of(path)
    if not parts:
        return {}
    values = {"name": parts[-1], "path": f"/{'/'.join(parts)}/"}
    uses: dict[int, set[str]] = {}
    for sql in (_FILE_USES, _RELATIVE_FILE_USES)[: len(parts)]:
        for session, action in db.execute(sql, values):
            uses.setdefault(session, set()).add(action)
    return uses


def path_matches(path: str, given: str) -> bool:
    """Whether a call's own path, which may be relative, can be the file or lie in the folder."""
    ours, theirs = (f"/{'/'.join(_parts_of(each))}/" for each in (path, given))
    return theirs in ours or (not path.startswith("/") and theirs.endswith(ours))


def _parts_of(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "~")]


def _where(condition: str) -> SessionFilter:
    sql = f"SELECT id FROM session WHERE {condition}"
    return lambda db, value: (row_id for (row_id,) in db.execute(sql, (value,)))


BY_SESSION: dict[str, SessionFilter] = {
    "project": _where("instr(project, ?)"),
    "session_id": _where("session_id = ?"),
    "source_agent": _where("instr(source_agent || '/', rtrim(?, '/') || '/') = 1"),
    "repo": lambda db, repo: projects.in_repo(repo, projects.places(db)),
    "machine": _where("machine = ? COLLATE NOCASE"),
    "file": file_uses,
    "branch": _where("branch = ?1 OR ?1 IN (SELECT value FROM json_each(branches))"),
    "commit": lambda db, sha: (row for (row,) in db.execute(_COMMITTERS, (sha.strip().lower(),))),
}
"""The filters that choose whole sessions. Each gives row ids of the catalog."""

BY_MESSAGE: dict[str, Callable[[Any], Query]] = {
    "from_date": lambda time: layout.between("time", times.start_of("from_date", time)),
    "to_date": lambda time: layout.between("time", None, times.end_of("to_date", time)),
    "role": lambda role: clauses.term("tag", layout.role_tag(role)),
    "tool": lambda tool: clauses.term("tag", layout.tool_tag(tool)),
    "sender": lambda name: clauses.in_a_row("sender", analysis.words(name)),
}
"""The filters that choose single messages. Each gives a query of the index."""
