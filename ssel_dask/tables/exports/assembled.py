"""A table whose columns stay where they were written, and are read there.

A long table's gaps then take no memory, each file keeps its decimal mark, and an error names the real line.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import InputError
from ssel_dask.tables.formats.columns import Cells
from ssel_dask.tables.formats.table import Table, as_text


@dataclass(frozen=True)
class Origin:
    """Where a column's cells are."""

    table: Table
    name: str
    picked: Ints
    """The rows of ``table`` that hold them."""
    rows: Ints
    """The row that each belongs to, ascending. A row may have none, or several."""
    unit_column: str | None = None
    shares: Floats | None = None
    """For each row of ``table``, its share of its sample's weight."""

    @property
    def picked_shares(self) -> Floats:
        return np.ones(len(self.picked)) if self.shares is None else self.shares[self.picked]

    def take(self, rows: Ints) -> "Origin":
        """The column of these rows, which may repeat. Row -1 is empty."""
        starts = np.searchsorted(self.rows, rows)
        counts = np.searchsorted(self.rows, rows, side="right") - starts
        positions = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        return replace(self, picked=self.picked[positions], rows=np.repeat(np.arange(len(rows)), counts))

    def first_cells(self, count: int) -> Cells:
        rows, firsts = np.unique(self.rows, return_index=True)
        cells = self.table.cells(self.name).take(self.picked[firsts])
        if len(rows) == count:
            return cells
        positions = np.full(count, -1)
        positions[rows] = np.arange(len(rows))
        return as_text(cells).take(pa.array(positions, mask=positions < 0))


@dataclass
class Assembled(Table):
    origin: Callable[[str], Origin] = field(kw_only=True)

    def take(self, rows: Ints) -> Table:
        return assembled(self, self.names, self.lines[rows], lambda name: self.origin(name).take(rows))

    def fault(self, name: str, row: int, problem: str) -> InputError:
        for origin in map(self.origin, self.index.like(name)):
            for picked in origin.picked[origin.rows == row]:
                return origin.table.fault(origin.name, picked, problem)
        return super().fault(name, row, problem)


def assembled(like: Table, names: list[str], lines: Ints, origin: Callable[[str], Origin]) -> Assembled:
    return Assembled(
        like.source,
        names,
        lambda position: origin(names[position]).first_cells(len(lines)),
        lines,
        like.line_word,
        like.marks,
        {name: twin for name, twin in like.twins.items() if name in names and twin in names},
        like.findings,
        origin=origin,
    )


def origin_of(table: Table, name: str) -> Origin:
    if isinstance(table, Assembled):
        return table.origin(name)
    rows = np.arange(len(table))
    return Origin(table, name, rows, rows)


def with_empty_columns(table: Table, names: list[str]) -> Table:
    none, added = np.empty(0, int), set(names)

    def origin(name: str) -> Origin:
        if name not in added:
            return origin_of(table, name)
        empty = Table(table.source, [name], lambda _: np.empty(0), none, table.line_word, table.marks)
        return Origin(empty, name, none, none)

    return assembled(table, [*table.names, *names], table.lines, origin)
