"""Rows of text as a file holds them, before a header is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.arrays import Ints, Mask
from ssel_dask.tables.formats.columns import Filled, FilledColumns, trimmed

HEAD_ROWS, HEAD_CELLS = 200, 40_000


@dataclass
class Records:
    """Rows of any width, none of them blank. Only the filled cells are kept, as in a sparse matrix."""

    cells: pa.Array
    positions: Ints
    """Each cell's column."""
    starts: Ints
    ends: Ints
    """Each row's range of ``cells``."""
    widths: Ints
    """Each row's number of fields, empty ones included."""
    lines: Ints

    @classmethod
    def from_places(
        cls, texts: pa.Array, rows: Ints, positions: Ints, widths: Ints, lines: Ints
    ) -> "Records":
        """From the row and the column of each text, in the order of the rows."""
        cells = trimmed(texts)
        if not (filled := pc.binary_length(cells).to_numpy() > 0).all():
            cells, rows, positions = cells.filter(filled), rows[filled], positions[filled]
        counts = np.bincount(rows, minlength=len(lines))
        ends = np.cumsum(counts)
        # NumPy sorts 16 bits in linear time.
        positions = positions.astype(np.uint16 if widths.max(initial=0) < 2**16 else np.uint32)
        return cls(cells, positions, ends - counts, ends, widths, lines)[counts > 0]

    @classmethod
    def from_cells(cls, texts: list[str], row_widths: Sequence[int], lines: Sequence[int]) -> "Records":
        widths = np.array(row_widths, int)
        rows = np.repeat(np.arange(len(widths)), widths)
        positions = np.arange(len(rows)) - (np.cumsum(widths) - widths)[rows]
        return cls.from_places(
            pa.array(texts, pa.large_string()), rows, positions, widths, np.array(lines, int)
        )

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[str]], lines: Sequence[int]) -> "Records":
        return cls.from_cells(list(chain.from_iterable(rows)), [len(row) for row in rows], lines)

    @classmethod
    def joined(cls, blocks: Sequence["Records"]) -> "Records":
        offsets = np.cumsum([0, *(len(block.cells) for block in blocks[:-1])])
        return cls(
            pa.concat_arrays([block.cells for block in blocks]),
            np.concatenate([block.positions for block in blocks]),
            np.concatenate([block.starts + offset for block, offset in zip(blocks, offsets, strict=True)]),
            np.concatenate([block.ends + offset for block, offset in zip(blocks, offsets, strict=True)]),
            np.concatenate([block.widths for block in blocks]),
            np.concatenate([block.lines for block in blocks]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Mask) -> "Records":
        starts, ends, widths, lines = (
            each[rows] for each in (self.starts, self.ends, self.widths, self.lines)
        )
        return replace(self, starts=starts, ends=ends, widths=widths, lines=lines)

    @property
    def last_positions(self) -> Ints:
        """Each row's last filled column."""
        return self.positions[self.ends - 1]

    def row(self, row: int) -> list[str]:
        own, cells = slice(self.starts[row], self.ends[row]), np.full(self.widths[row], "", object)
        cells[self.positions[own]] = self.cells[own].to_pylist()
        return cells.tolist()

    def head(self) -> list[list[str]]:
        """Enough of the first rows to find the header and the decimal mark."""
        within_budget = int(np.searchsorted(np.cumsum(self.widths[:HEAD_ROWS]), HEAD_CELLS))
        return [self.row(row) for row in range(min(len(self), within_budget + 6))]

    def _rows_of(self, cells: Ints) -> tuple[Ints, Ints]:
        """Of these cells, the rows and the cells that have not been left out."""
        rows = np.searchsorted(self.starts, cells, side="right") - 1
        kept = (rows >= 0) & (cells < np.append(self.ends, 0)[rows])
        return rows[kept], cells[kept]

    def column(self, position: int) -> pa.Array:
        rows, cells = self._rows_of(np.flatnonzero(self.positions.astype(np.int32) == position))
        return FilledColumns(len(self), [(rows, self.cells.take(cells))])(0)

    def columns(self, width: int) -> FilledColumns:
        row_of = np.full(len(self.cells), -1, np.int32)
        edges = np.zeros(len(self.cells) + 1, np.int8)
        edges[self.starts] += 1
        edges[self.ends] -= 1
        is_kept = np.cumsum(edges[:-1], dtype=np.int8) > 0
        row_of[is_kept] = np.repeat(np.arange(len(self), dtype=np.int32), self.ends - self.starts)
        order = np.argsort(self.positions, kind="stable")
        columns: list[Filled] = []
        for start, end in pairwise([0, *np.cumsum(np.bincount(self.positions, minlength=width))[:width]]):
            cells = order[start:end][is_kept[order[start:end]]]
            columns.append((None if len(cells) == len(self) else row_of[cells], self.cells.take(cells)))
        return FilledColumns(len(self), columns)

    def transposed(self) -> "Records":
        """A row for each column. Its "line" is the column's number."""
        rows, cells = self._rows_of(np.argsort(self.positions, kind="stable"))
        width = int(self.widths.max())
        widths, lines = np.full(width, len(self)), np.arange(1, width + 1)
        return Records.from_places(self.cells.take(cells), self.positions[cells], rows, widths, lines)
