"""A fingerprint that a table brings as its own columns of bits or counts."""

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from ssel_dask.arrays import Mask

_FEWEST_COLUMNS = 100
_FEWEST_PRESENT = 10
"""In the average row. One-hot columns have fewer."""
_DENSEST = 0.4
_HIGHEST_COUNT = 64


def find_fingerprint(features: pd.DataFrame, training: Mask) -> list[str]:
    """Many columns of small whole numbers that are mostly 0. Empty if the features have no such."""
    if features.shape[1] < _FEWEST_COLUMNS:
        return []
    present, is_filled = {}, np.zeros(np.count_nonzero(training), bool)
    for name, column in features.items():
        if not isinstance(column.dtype, pd.CategoricalDtype):
            values = np.asarray(column, float)[training]
            counts = values[np.abs(values) > 0]
            is_whole = not ((counts < 0) | (counts % 1 > 0)).any()
            if is_whole and np.count_nonzero(counts > _HIGHEST_COUNT) <= 0.01 * len(counts):
                present[str(name)] = len(counts)
                is_filled |= ~np.isnan(values)
    width, per_row = np.count_nonzero(list(present.values())), sum(present.values()) / max(is_filled.sum(), 1)
    return (
        list(present) if width >= _FEWEST_COLUMNS and _FEWEST_PRESENT <= per_row <= _DENSEST * width else []
    )


def to_csr(frame: pd.DataFrame) -> csr_array:
    """Column by column, so that no dense copy of them all is made."""
    rows, values = [np.empty(0, np.int32)], [np.empty(0)]
    for _, column in frame.items():
        numbers = np.asarray(column, float)
        rows.append(np.flatnonzero(numbers).astype(np.int32))
        values.append(numbers[rows[-1]])
    ends = np.cumsum(list(map(len, rows)), dtype=np.int32)
    return csc_array((np.concatenate(values), np.concatenate(rows), ends), shape=frame.shape).tocsr()
