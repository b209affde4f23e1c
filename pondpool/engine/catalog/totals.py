"""Count the tokens that a harness's running totals hold, and that none of its responses does.

Claude Code writes no line for a title, a summary or a side question, but its totals have them.
Those totals also cover subagents, which are sessions of their own here, and a fork goes on from
its parent's. So what is left over is worked out anew whenever any of these sessions changes.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import add, sub

import apsw

from pondpool.engine.catalog.reader import as_list, id_key

Figures = tuple[int, ...]
"""Input, output, cache reads and cache writes."""

_NONE: Figures = (0, 0, 0, 0)

_COUNTS_OF = """
    SELECT DISTINCT t.since FROM json_each(?) j CROSS JOIN session changed ON changed.id = j.value
    CROSS JOIN session s ON s.session_id IN (changed.session_id, changed.parent_session_id)
    CROSS JOIN total t ON t.session = s.id
"""
_TOTALS = """
    SELECT session, timestamp, message_id, label, model, input, output, cache_read, cache_write
    FROM total WHERE since = ? ORDER BY timestamp, output, session
"""
# A subagent may finish after its parent's last line, so a total reaches up to the parent's next.
_ACCOUNTED = """
    SELECT m.model, sum(m.input_tokens), sum(m.output_tokens), sum(m.cache_read_tokens),
           sum(m.cache_write_tokens)
    FROM message m
    WHERE m.session IN (
        SELECT :session UNION SELECT child.id FROM session s JOIN session child
        ON child.parent_session_id = s.session_id AND child.source_agent LIKE '%/subagent'
        WHERE s.id = :session
    )
    AND m.input_tokens IS NOT NULL AND m.timestamp >= :since
    AND m.timestamp < coalesce(
        (SELECT min(timestamp) FROM message WHERE session = :session AND timestamp > :until), 1e18
    )
    AND m.message_id NOT IN (SELECT message_id FROM total WHERE session = :session)
    GROUP BY m.model
"""
_BEAR = """
    UPDATE message SET (input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)
    = (?, ?, ?, ?) WHERE id_key = ? AND session = ? AND message_id = ?
"""


def settle(db: apsw.Connection, changed: Collection[int]) -> None:
    """Work out the remainder of each count that these session rows bear on."""
    for (since,) in list(db.execute(_COUNTS_OF, (as_list(changed),))):
        _settle(db, since)


def _settle(db: apsw.Connection, since: int) -> None:
    spent: dict[str, Figures] = defaultdict(lambda: _NONE)
    highest: dict[str, Figures] = defaultdict(lambda: _NONE)
    latest: dict[tuple[int, str], Figures] = {}
    bearers: dict[str, tuple[int, str]] = {}
    until: dict[int, int] = {}
    for session, time, message_id, label, model, *figures in db.execute(_TOTALS, (since,)):
        # A fork starts from some earlier total. Taking the highest counts nothing twice.
        before = latest.get((session, label), highest[label])
        spent[model] = _sum([spent[model], _less(tuple(figures), before)])
        latest[session, label] = tuple(figures)
        highest[label] = tuple(map(max, highest[label], figures))
        bearers.setdefault(model, (session, message_id))
        until[session] = time
        if (session, message_id) != bearers[model]:
            _bear(db, session, message_id, _NONE)
    accounted: dict[str, Figures] = defaultdict(lambda: _NONE)
    for session, time in until.items():
        for model, *figures in db.execute(
            _ACCOUNTED, {"session": session, "since": since, "until": time}
        ):
            accounted[model] = _sum([accounted[model], tuple(figures)])
    # A gateway may answer under another name than it was asked by, so the sum is the limit.
    left = _less(_sum(spent.values()), _sum(accounted.values()))
    remainders = {model: _less(figures, accounted[model]) for model, figures in spent.items()}
    for model in sorted(remainders, key=lambda model: sum(remainders[model])):
        share = tuple(map(min, remainders[model], left))
        left = _less(left, share)
        _bear(db, *bearers[model], share)


def _bear(db: apsw.Connection, session: int, message_id: str, figures: Figures) -> None:
    values = figures if any(figures) else (None,) * len(figures)
    db.execute(_BEAR, (*values, id_key(message_id), session, message_id))


def _sum(all_figures: Iterable[Figures]) -> Figures:
    total = _NONE
    for figures in all_figures:
        total = tuple(map(add, total, figures))
    return total


def _less(figures: Figures, part: Figures) -> Figures:
    return tuple(max(0, left) for left in map(sub, figures, part))
