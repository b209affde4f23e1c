"""Catalog rows as tantivy documents."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from zlib import crc32

from pondpool.contract.rows import Part
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import layout
from pondpool.engine.index.analysis import ANALYZER, indexable
from pondpool.engine.index.passages import capped, is_recall, is_speech, passage

# These weights are written into the index: raise `layout.FORMAT` with any change.
_HALF_LENGTH = 200  # characters, beyond which a match starts to count for less
_LENGTH_DECAY = {"said": 0.25, "work": 0.1}
_OFTEN = 3  # times in one message
_NEWER_PER_YEAR = 0.002  # enough to break ties

_YEAR_MS = 365 * 86_400_000
_CALL_TO_RESULT = 16  # messages

_ROWS = """
    SELECT m.id, m.session, m.stretch, m.turn, m.timestamp, m.role, m.sender, m.text_id, m.slot,
           m.copy_of, s.source_agent, s.agent_id, s.project
    FROM message m JOIN session s ON s.id = m.session
    WHERE m.id > ? AND m.id <= ? ORDER BY m.id
"""
_EARLIER = """
    SELECT text_id, slot FROM message WHERE session = ? AND id < ? ORDER BY position DESC LIMIT ?
"""


def documents(catalog: Catalog, after: int, last: int) -> Iterator[dict[str, object]]:
    """Yield a document for each message in that range of row ids that has text to search."""
    recall_calls: dict[int, set[str]] = {}
    for row in catalog.db.execute(_ROWS, (after, last)):
        row_id, session, stretch, turn, time, role, sender, text_id, slot, origin = row[:10]
        if session not in recall_calls:
            recall_calls[session] = _earlier_recall_calls(catalog, session, row_id)
        parts = _without_recall(catalog.parts(text_id, slot), recall_calls[session])
        fields = _text_fields(parts, time)
        if not fields:
            continue
        tags = _tags(role, *row[10:])
        if "said" in fields:
            tags += (layout.SPOKEN_TAG,)
        for part in parts:
            if part.tool_name:
                tags += (layout.tool_tag(part.tool_name),)
        content = f"{session} {stretch} {fields.get('said', '')}\0{fields.get('work', '')}"
        fields.update(
            id=row_id,
            origin=origin or 0,
            session=session,
            stretch=layout.stretch_key(session, stretch),
            turn=layout.turn_key(session, turn),
            time=time,
            week=layout.week_of(time),
            tag=tags,
            digest=crc32(content.encode()),
        )
        if sender:
            fields["sender"] = indexable(sender)
        yield fields


def standing(field: str, length: int, time: int) -> float:
    """Weigh a text by its length and age. A match in it is multiplied by this."""
    brevity: float = (1 + length / _HALF_LENGTH) ** -_LENGTH_DECAY[field]
    years = max(0, min(time / _YEAR_MS, 130))
    return brevity * (1 + _NEWER_PER_YEAR * years)


@lru_cache(maxsize=256)
def _tags(role: str, source_agent: str, agent_id: str | None, project: str) -> tuple[str, ...]:
    tags = (*layout.owner_tags(source_agent, agent_id, project), layout.role_tag(role))
    return (*tags, layout.BACKGROUND_TAG) if layout.is_background(source_agent) else tags


def _text_fields(parts: list[Part], time: int) -> dict[str, object]:
    said = "\n".join([passage(part) for part in parts if is_speech(part)])
    work = "\n".join([passage(part) for part in parts if not is_speech(part)])
    if not said and not work:
        return {}
    asks = int(said.rstrip().endswith(("?", "？")))
    fields: dict[str, object] = {
        "asks": asks,
        "said_chars": len(said),
        "said_weight": 0,
        "work_weight": 0,
    }
    for field, text in (("said", said), ("work", work)):
        if text:
            fields[field] = indexable(capped(text))
            exponent = layout.WEIGHT_SCALE * standing(field, len(text), time)
            fields[f"{field}_weight"] = round(2**exponent) - 2
    if said:
        counts = Counter(ANALYZER.analyze(str(fields["said"])))
        fields["often"] = [term for term, count in counts.items() if count >= _OFTEN]
    return fields


def _without_recall(parts: tuple[Part, ...], recall_calls: set[str]) -> list[Part]:
    """Drop injected text, and our own tools' calls and answers. Add new calls to the set."""
    kept = []
    for part in parts:
        if is_recall(part):
            if part.kind == "tool_call" and part.call_id:
                recall_calls.add(part.call_id)
        elif part.call_id in recall_calls:
            recall_calls.discard(part.call_id)
        elif part.kind != "injected":
            kept.append(part)
    return kept


def _earlier_recall_calls(catalog: Catalog, session: int, before: int) -> set[str]:
    """Find our own tools' calls that were still unanswered when the last batch ended."""
    calls: set[str] = set()
    earlier = catalog.db.execute(_EARLIER, (session, before, _CALL_TO_RESULT)).fetchall()
    for text_id, slot in reversed(earlier):
        _without_recall(catalog.parts(text_id, slot), calls)
    return calls
