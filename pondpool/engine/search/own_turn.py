"""Keep a question from finding itself, though the archive holds it within a second."""

from collections.abc import Iterable

from pondpool.contract.requests import SearchRequest
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import analysis
from pondpool.engine.index.passages import passage, searched
from pondpool.engine.search.filters import Sessions
from pondpool.engine.search.query import ParsedQuery
from pondpool.engine.search.ranking import MessageMatch
from pondpool.engine.search.subset import OpenTurn

ECHO_MS = 10 * 60_000
_LONGEST_TURN_MS = 6 * 3_600_000
_MOST_ECHOES = 8

_LAST_PROMPT = """
    SELECT id FROM message WHERE session = ? AND role = 'user' AND turn IS NOT NULL
    ORDER BY position DESC LIMIT 1
"""
_LAST_MESSAGE = """
    SELECT role, text_id, slot FROM message WHERE session = ? ORDER BY position DESC LIMIT 1
"""


def current_turn(
    catalog: Catalog, visible: Sessions, request: SearchRequest, now: int
) -> OpenTurn | None:
    """Find the caller's latest prompt and all that follows it, unless it has been answered."""
    if request.asking_session:
        sql, values = "session_id = ?", (request.asking_session,)
    elif request.asking_key:
        sql = f"project = ? AND updated_at > {now - _LONGEST_TURN_MS}"
        values = (request.asking_key,)
    else:
        return None
    rows = catalog.db.execute(
        f"SELECT id FROM session WHERE {sql} ORDER BY updated_at DESC", values
    )
    own = [row_id for (row_id,) in rows if visible is None or row_id in visible]
    return _open_turn(catalog, own[0]) if own else None


def echoes(
    catalog: Catalog, matches: Iterable[MessageMatch], parsed: ParsedQuery, now: int
) -> list[MessageMatch]:
    """Find messages of the last minutes that ask the question, and hold no answer to it."""
    recent = [match for match in matches if abs(now - match.time) <= ECHO_MS]
    recent.sort(key=lambda match: match.said + match.work + match.meaning, reverse=True)
    asked = {term for keyword in (*parsed.words, *parsed.phrases) for term in keyword.terms}
    return [match for match in recent[:_MOST_ECHOES] if _is_echo(catalog, match.id, asked)]


def _open_turn(catalog: Catalog, session: int) -> OpenTurn | None:
    prompt = catalog.db.execute(_LAST_PROMPT, (session,)).get
    if prompt is None:
        return None
    role, text_id, slot = catalog.db.execute(_LAST_MESSAGE, (session,)).get
    kinds = {part.kind for part in catalog.parts(text_id, slot)}
    answered = role == "assistant" and "text" in kinds and "tool_call" not in kinds
    return None if answered else OpenTurn(session, prompt)


def _is_echo(catalog: Catalog, row_id: int, asked: set[str]) -> bool:
    sql = "SELECT session, role, text_id, slot FROM message WHERE id = ?"
    if (row := catalog.db.execute(sql, (row_id,)).get) is None:
        return False
    session, role, text_id, slot = row
    text = "\n".join(map(passage, searched(catalog.parts(text_id, slot))))
    held = set(analysis.terms(text[:4000]))
    if role == "tool" or 2 * len(held & asked) < len(asked):
        return False
    turn = _open_turn(catalog, session)
    if turn and row_id >= turn.first:
        return True
    return role == "user" and (text.rstrip().endswith(("?", "？")) or held <= asked)
