"""Columns that hold only their filled cells, so that a nearly empty table takes little memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.arrays import Ints, Mask

Cells: TypeAlias = Any
"""A NumPy array of numbers, booleans or times, or an Arrow array of trimmed text in which empty is null.
Declared categories are an Arrow dictionary array."""

Filled: TypeAlias = tuple[Ints | None, Cells]
"""Some rows, ascending, and their cells. The others are empty. None stands for all the rows."""


def trimmed(text: pa.Array) -> pa.Array:
    """Without spaces around it, and with plain spaces for no-break ones."""
    text = pc.utf8_trim_whitespace(text.cast(pa.large_string()))
    is_ascii = pc.all(pc.string_is_ascii(text), min_count=0).as_py()
    return text if is_ascii else pc.replace_substring_regex(text, "[\u00a0\u202f]", " ")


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
    columns: Sequence[Filled]
    """Of NumPy's kinds, only floats and times may leave rows out."""

    def filled(self, position: int) -> tuple[Ints, Cells]:
        rows, cells = self.columns[position]
        return filled_cells(cells) if rows is None else (rows, cells)

    def __call__(self, position: int) -> Cells:
        rows, cells = self.columns[position]
        if rows is None or len(rows) == self.length:
            return cells
        if isinstance(cells, np.ndarray):
            whole = np.full(self.length, None if cells.dtype.kind == "M" else np.nan, cells.dtype)
            whole[rows] = cells
            return whole
        places = np.full(self.length, -1, np.int32)
        places[rows] = np.arange(len(rows))
        return cells.take(pa.array(places, mask=places < 0))
