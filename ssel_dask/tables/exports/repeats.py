"""One value for each row, from none, one or several measurements."""

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT


def one_a_row(read: Values, rows: Ints, count: int, column: Column) -> Values:
    """``rows`` says, in ascending order, to which of ``count`` rows each value belongs."""
    filled = np.flatnonzero(~pd.isna(read.values))
    rows, values = rows[filled], read.values[filled]
    repeated = len(np.unique(rows[1:][np.diff(rows) == 0]))
    # New rows come in blocks, and one block's count would mislead.
    said = "" if column.is_new else f"{repeated:,} of {len(np.unique(rows)):,} samples"
    if isinstance(values, pd.Categorical):
        if repeated:
            column.note("Repeated entries of text, of which the first is used", said)
        distinct, firsts = np.unique(rows, return_index=True)
        codes = np.full(count, -1)
        codes[distinct] = values.codes[firsts]
        categories = pd.Categorical.from_codes(codes, dtype=values.dtype)
        return Values(categories.remove_unused_categories(), read.reading)

    sides = np.zeros(len(rows), np.int8) if read.sides is None else read.sides[filled]
    if repeated:
        column.note(
            "Repeated measurements, combined as their mean, or as the tightest limit if all are limits", said
        )
    measured = np.bincount(rows[sides == 0], minlength=count)
    mean = np.bincount(rows[sides == 0], values[sides == 0], count) / np.maximum(measured, 1)
    below, above = np.full((2, count), np.nan)
    np.fmin.at(below, rows[sides == BELOW_LIMIT], values[sides == BELOW_LIMIT])
    np.fmax.at(above, rows[sides == ABOVE_LIMIT], values[sides == ABOVE_LIMIT])
    is_below, is_above = (measured == 0) & ~np.isnan([below, above])
    if (is_below & is_above).any():
        column.warn("Repeats that are both below a limit and above one, read as not measured")
    cases = [measured > 0, is_below & ~is_above, is_above & ~is_below]
    return Values(
        np.select(cases, [mean, below, above], np.nan),
        read.reading,
        np.select(cases, [0, BELOW_LIMIT, ABOVE_LIMIT], 0),
    )
