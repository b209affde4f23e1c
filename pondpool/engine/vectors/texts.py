"""What is embedded: speech alone, in pieces that a small model can take in."""

from collections.abc import Generator

from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index.passages import is_speech

_PIECE_CHARS = 500
_MOST_PIECES = 4

_SPOKEN = """
    SELECT id, session, text_id, slot FROM message WHERE id > ? AND turn IS NOT NULL ORDER BY id
"""


def texts_after(catalog: Catalog, after: int) -> Generator[tuple[int, int, list[str]]]:
    """The row id, session and pieces of each spoken message."""
    for row_id, session, text_id, slot in catalog.db.execute(_SPOKEN, (after,)):
        said = " ".join(part.text for part in catalog.parts(text_id, slot) if is_speech(part))
        yield row_id, session, pieces(said)


def pieces(text: str) -> list[str]:
    """Of a long message, the start and the end: they hold the request and the conclusion."""
    half = _PIECE_CHARS * _MOST_PIECES // 2
    words = (text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}").split()
    if not words:
        return []
    count = min(_MOST_PIECES, -(-len(text) // _PIECE_CHARS))
    if len(words) < 8 * count:  # a script without spaces
        return [piece for at in range(0, half, 125) if (piece := text[at : at + 125])][
            :_MOST_PIECES
        ]
    size = -(-len(words) // count)
    return [" ".join(words[at : at + size]) for at in range(0, len(words), size)]
