"""Columns that hold only their filled cells, so that a nearly empty table takes little memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.arrays import Ints, Mask

Cells: TypeAlias = Any
"""A NumPy array of numbers, booleans or times, or an Arrow array of trimmed text in which empty is null.
Declared categories are an Arrow dictionary array."""


def is_empty(cells: Cells) -> Mask:
    return pd.isna(cells) if isinstance(cells, np.ndarray) else np.asarray(cells.is_null())


def filled_cells(cells: Cells) -> tuple[Ints, Cells]:
    """The rows that are not empty, and their cells."""
    rows = np.flatnonzero(~is_empty(cells))
    return rows, cells if len(rows) == len(cells) else cells.take(rows)


@dataclass
class FilledColumns:
    """Gives a column at its full length when called with its position."""

    length: int
    columns: Sequence[tuple[Ints | None, Cells]]
    """Each one's filled rows, or None if all are, and their cells. Only floats, times and text have gaps."""

    def filled(self, position: int) -> tuple[Ints, Cells]:
        rows, cells = self.columns[position]
        return np.arange(self.length) if rows is None else rows, cells

    def __call__(self, position: int) -> Cells:
        rows, cells = self.columns[position]
        if rows is None:
            return cells
        if isinstance(cells, np.ndarray):
            whole = np.full(self.length, None if cells.dtype.kind == "M" else np.nan, cells.dtype)
            whole[rows] = cells
            return whole
        places = np.full(self.length, -1, np.int32)
        places[rows] = np.arange(len(rows))
        return cells.take(pa.array(places, mask=places < 0))
