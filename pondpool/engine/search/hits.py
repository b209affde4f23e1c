"""Make hits of the chosen matches: their rows, their snippets and their labels."""

from collections.abc import Iterable, Mapping, Sequence

import apsw
from msgspec import Struct

from pondpool.contract.rows import Hit, Part, Role
from pondpool.engine.catalog.reader import Catalog, as_list
from pondpool.engine.index import layout
from pondpool.engine.index.passages import is_speech, passage, searched
from pondpool.engine.read.rows import labels
from pondpool.engine.search.filters import Sessions
from pondpool.engine.search.ranking import MessageMatch
from pondpool.engine.search.selection import Shown
from pondpool.engine.search.snippets import Excerpt, Highlight, excerpt

_ROWS = """
    SELECT id, session, stretch, message_id, role, sender, rewound, approved, text_id, slot
    FROM message WHERE id IN (SELECT value FROM json_each(?))
"""


class HitRow(Struct, frozen=True, gc=False):
    """The columns of a message that a hit needs."""

    id: int
    session: int
    stretch: int
    message_id: str
    role: Role
    sender: str | None
    rewound: int
    approved: int | None
    text_id: int
    slot: int


def load_rows(
    db: apsw.Connection, matches: Iterable[MessageMatch], within: Sessions
) -> dict[int, HitRow]:
    """Load the matches' rows. A match that was retired since the index's last commit has none.

    Scope does not rest on the index alone: the catalog must put each row in the same stretch.
    """
    claimed = {match.id: match.stretch for match in matches}
    rows = {row[0]: HitRow(*row) for row in db.execute(_ROWS, (as_list(claimed),))}
    for row in rows.values():
        is_elsewhere = layout.stretch_key(row.session, row.stretch) != claimed[row.id]
        if is_elsewhere or (within is not None and row.session not in within):
            raise layout.IndexDamaged("it disagrees with the catalog")
    return rows


def hits(
    catalog: Catalog,
    chosen: Sequence[Shown],
    rows: Mapping[int, HitRow],
    highlights: list[Highlight],
) -> tuple[dict[int, list[Hit]], tuple[str, ...]]:
    """Make the hits of each stretch, and list the words in them that matched."""
    best = max((shown.match.score for shown in chosen), default=0) or 1
    groups: dict[int, list[Hit]] = {}
    marked: list[str] = []
    for shown in chosen:
        match, size = shown.match, shown.chars
        row = rows[match.id]
        part, text, cut = _best_part(catalog.parts(row.text_id, row.slot), match, highlights, size)
        marked += cut.marked
        hit = Hit(
            message_id=row.message_id,
            role=row.role,
            timestamp=match.time,
            score=round(match.score / best, 4),
            snippet=text[cut.start : cut.end],
            chars_before=cut.start,
            chars_after=len(text) - cut.end,
            sender=row.sender,
            labels=(*_kind_labels(part, match), *labels(row.rewound, row.approved)),
        )
        groups.setdefault(match.stretch, []).append(hit)
    return groups, tuple(dict.fromkeys(marked))


def _best_part(
    parts: tuple[Part, ...], match: MessageMatch, highlights: list[Highlight], size: int
) -> tuple[Part, str, Excerpt]:
    choices = [part for part in searched(parts) if is_speech(part) == match.is_spoken] or parts
    texts = [(part, passage(part)) for part in choices]
    cuts = [
        (part, text, excerpt(text, highlights, size, opens=is_speech(part))) for part, text in texts
    ]
    return max(cuts, key=lambda choice: choice[2].weight)


def _kind_labels(part: Part, match: MessageMatch) -> tuple[str, ...]:
    tool = part.tool_name or "tool"
    match part.kind:
        case "text":
            return () if match.said or match.meaning else ("near a match",)
        case "tool_call":
            return (f"{tool} call",)
        case "tool_result":
            return (f"{tool} {'failure' if part.is_failure else 'output'}",)
        case kind:
            return (kind,)
