"""The answers of `pond_sql`."""

from collections.abc import Sequence

import msgspec

from pondpool.contract.layouts.escape import one_line
from pondpool.contract.notes import note_lines
from pondpool.contract.rows import Cell, Table

CELL_CHARS = 1000


def as_text(table: Table, scope: str, cell_chars: int | None = CELL_CHARS) -> str:
    header = [_shown(name, cell_chars) for name in table.columns]
    rows = [[_shown(cell, cell_chars) for cell in row] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    border = "+" + "+".join("-" * (width + 2) for width in widths) + "+"

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(str.ljust, cells, widths)) + " |"

    if table.total:
        total = f"{table.total}+" if table.uncounted else table.total
        heading = f"{total} row(s) in {table.elapsed_ms} ms; showing {len(rows)}."
    else:
        heading = f"0 rows ({table.elapsed_ms} ms). Scope: {one_line(scope)}."
    body = [*map(line, rows), border] if rows else []
    notes = note_lines(table.notes)
    return "\n".join([heading, *notes, border, line(header), border, *body, *_omitted(table)])


def as_ndjson(table: Table, cell_chars: int | None = None) -> str:
    names = _distinct(table.columns)
    lines = [
        msgspec.json.encode(
            {name: _clipped(cell, cell_chars) for name, cell in zip(names, row, strict=True)}
        ).decode()
        for row in table.rows
    ]
    # JSON allows these three raw, but readers that split lines would break a row at them.
    unsplittable = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    return "\n".join([*lines, *_omitted(table), *note_lines(table.notes)]).translate(unsplittable)


def _distinct(columns: Sequence[str]) -> list[str]:
    """A join can give two columns one name, which an object cannot hold."""
    return [
        f"{name}:{place}" if name in columns[:place] else name for place, name in enumerate(columns)
    ]


def _omitted(table: Table) -> list[str]:
    omitted = table.total - len(table.rows)
    if not omitted:
        return []
    number = f"{omitted}+" if table.uncounted else omitted
    return [f"... {number} row(s) omitted. Page with LIMIT and OFFSET, or select less."]


def _clipped(cell: Cell, chars: int | None) -> Cell:
    if isinstance(cell, str) and chars is not None and len(cell) > chars:
        return f"{cell[:chars]} [+{len(cell) - chars} chars - substr() reads on]"
    return cell


def _shown(cell: Cell, chars: int | None) -> str:
    text = "" if cell is None else str(_clipped(cell, chars))
    return one_line(text.replace("\n", "\\n"))
