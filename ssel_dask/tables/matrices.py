"""SciPy's sparse matrices as a table's columns, none of which is made dense."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from ssel_dask.tables.formats.blocks import frame_block
from ssel_dask.tables.formats.columns import Filled
from ssel_dask.tables.formats.frames import block_table
from ssel_dask.tables.formats.table import Table


@dataclass
class SparseTable(Table):
    features: dict[str, pd.arrays.SparseArray] = field(kw_only=True)
    """Numbers that need no reading. Their empty cells are 0."""


def sparse_table(
    frame: pd.DataFrame,
    features: tuple[Sequence[str], csc_array] | None,
    labels: tuple[Sequence[str], csc_array] | None,
) -> SparseTable:
    """The frame's columns and those of the named matrices. Only the stored labels are measured."""
    block, arrays = frame_block(frame, "The table"), {}
    for names, matrix in filter(None, (features, labels)):
        block = replace(block, header=[*block.header, *names], columns=[*block.columns, *_columns(matrix)])
    if features:
        for name, (rows, values) in zip(features[0], _columns(features[1]), strict=True):
            column = np.zeros(len(frame))
            column[rows] = values
            arrays[name] = pd.arrays.SparseArray(column, fill_value=0.0)
    table = block_table(block, "The table", lambda _: [], as_given=True)
    return SparseTable(**vars(table), features=arrays)


def _columns(matrix: csc_array) -> list[Filled]:
    matrix.sum_duplicates()
    ends = matrix.indptr[1:-1]
    return list(zip(np.split(matrix.indices, ends), np.split(matrix.data, ends), strict=True))
