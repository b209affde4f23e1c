"""Serve `VisibleRows` through SQLite's virtual table protocol, which names these methods."""

# ruff: noqa: N802

from collections.abc import Iterator, Sequence
from typing import Any

import apsw

from pondpool.engine.sql.tables import FTS, SESSIONS, Column, PublicTable, Row, VisibleRows

_FIRST_STORED = 3
# Guesses, not counts: a plan must not tell how many rows lie out of scope.
_SESSION_ROWS, _OTHER_ROWS = 5000, 1_000_000
_START = 20
"""To start a scan costs about as much as to read this many rows."""


class VirtualTable:
    """One public table, as both the SQLite module and that module's only table."""

    def __init__(self, table: PublicTable, rows: VisibleRows) -> None:
        self._table = table
        self._rows = rows
        self._plans: list[_Plan] = []

    def Connect(self, *_: object) -> tuple[str, "VirtualTable"]:
        columns = ", ".join(f"{column.name} {column.type}" for column in self._table.columns)
        return f"CREATE TABLE x({columns})", self

    def BestIndexObject(self, info: apsw.IndexInfo) -> bool:
        columns = self._table.columns
        equal: list[str] = []
        cost: float = _SESSION_ROWS if self._table is SESSIONS else _OTHER_ROWS
        for number in range(info.nConstraint):
            place = info.get_aConstraint_iColumn(number)
            is_equality = info.get_aConstraint_op(number) == apsw.SQLITE_INDEX_CONSTRAINT_EQ
            if place < 0 or not is_equality or (column := columns[place]).cost is None:
                continue
            if not info.get_aConstraint_usable(number):
                if self._table is FTS:
                    return False  # its arguments come from another table, which must go first
            elif column.name not in equal and _compares_exactly(info, number):
                equal.append(column.name)
                info.set_aConstraintUsage_argvIndex(number, len(equal))
                info.set_aConstraintUsage_omit(number, self._table is FTS)
                cost = min(cost, column.cost) * 0.9
        # SQLite does not pass on a bare `WHERE is_failure`, though a join should start from it.
        flags = (columns[place].cost or cost for place in info.colUsed if columns[place].is_flag)
        info.estimatedCost, info.estimatedRows = _START + cost, int(min([cost, *flags])) + 1
        info.idxNum = len(self._plans)
        self._plans.append(_Plan(columns, info.colUsed, equal))
        return True

    def Open(self) -> "_Cursor":
        return _Cursor(self._table, self._rows, self._plans)

    def Disconnect(self) -> None:
        pass


def _compares_exactly(info: apsw.IndexInfo, constraint: int) -> bool:
    return info.get_aConstraint_collation(constraint).upper() == "BINARY"


class _Plan:
    """Which stored columns a scan fetches, and where in a row each column then stands."""

    def __init__(self, columns: Sequence[Column], used: set[int], equal: Sequence[str]) -> None:
        stored = {place: text for place in sorted(used) if (text := columns[place].stored)}
        self.stored = tuple(stored.values())
        self.slots = {place: slot for slot, place in enumerate(stored, _FIRST_STORED)}
        self.equal = equal


class _Cursor:
    """One scan of a virtual table."""

    def __init__(self, table: PublicTable, rows: VisibleRows, plans: Sequence[_Plan]) -> None:
        self._table = table
        self._rows = rows
        self._plans = plans
        self._shown = [column.shown for column in table.columns]
        self._slots: dict[int, int] = {}
        self._left: Iterator[Row] = iter(())
        self._row: Row = ()

    def Filter(self, plan_number: int, _: str | None, values: Sequence[Any]) -> None:
        plan = self._plans[plan_number]
        equal = dict(zip(plan.equal, values, strict=True))
        self._slots = plan.slots
        self._left = self._rows.scan(self._table, plan.stored, equal)
        self.Next()

    def Next(self) -> None:
        self._row = next(self._left, ())

    def Eof(self) -> bool:
        return not self._row

    def Column(self, place: int) -> Any:
        slot = self._slots.get(place)
        value = None if slot is None else self._row[slot]
        shown = self._shown[place]
        return value if shown is None else shown(self._rows, self._row, value)

    def Rowid(self) -> int:
        # SQLite asks only to weed out rows that two sides of an OR both found.
        return hash(self._row)

    def Close(self) -> None:
        self._left = iter(())
