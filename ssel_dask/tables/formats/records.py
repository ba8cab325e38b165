"""Rows of text as a file holds them, before a header is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.arrays import Ints, Mask

HEAD_ROWS, HEAD_CELLS = 200, 40_000


@dataclass
class Records:
    """Rows of any width, none of them blank. One flat array keeps wide tables as quick as tall ones."""

    cells: pa.Array
    filled: Mask
    """For each cell, whether it holds anything."""
    starts: Ints
    widths: Ints
    lines: Ints

    @classmethod
    def from_cells(cls, texts: list[str], row_widths: Sequence[int], lines: Sequence[int]) -> "Records":
        cells = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
        widths = np.array(row_widths, int)
        filled = pc.binary_length(cells).to_numpy() > 0
        ends = np.cumsum(widths, dtype=np.int64)
        filled_before = np.concatenate([[0], np.cumsum(filled)])
        records = cls(cells, filled, ends - widths, widths, np.array(lines, int))
        return records[filled_before[ends] > filled_before[ends - widths]]

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[str]], lines: Sequence[int]) -> "Records":
        return cls.from_cells(list(chain.from_iterable(rows)), [len(row) for row in rows], lines)

    @classmethod
    def joined(cls, blocks: Sequence["Records"]) -> "Records":
        offsets = np.cumsum([0, *(len(block.cells) for block in blocks[:-1])])
        return cls(
            pa.concat_arrays([block.cells for block in blocks]),
            np.concatenate([block.filled for block in blocks]),
            np.concatenate([block.starts + offset for block, offset in zip(blocks, offsets, strict=True)]),
            np.concatenate([block.widths for block in blocks]),
            np.concatenate([block.lines for block in blocks]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Mask | Ints) -> "Records":
        return replace(self, starts=self.starts[rows], widths=self.widths[rows], lines=self.lines[rows])

    def row(self, row: int) -> list[str]:
        return self.cells.slice(self.starts[row], self.widths[row]).to_pylist()

    def head(self) -> list[list[str]]:
        """Enough of the first rows to find the header and the decimal mark."""
        within_budget = int(np.searchsorted(np.cumsum(self.widths[:HEAD_ROWS]), HEAD_CELLS))
        return [self.row(row) for row in range(min(len(self), within_budget + 6))]

    def column(self, position: int) -> pa.Array:
        cells = self.starts + np.minimum(position, self.widths - 1)
        return self.cells.take(pa.array(cells, mask=(position >= self.widths) | ~self.filled[cells]))
