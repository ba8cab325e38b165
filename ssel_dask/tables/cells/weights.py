"""A column that says how much each row counts."""

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.errors import InputError
from ssel_dask.tables.cells.column import Column, Missing
from ssel_dask.tables.cells.values import read_values
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.readings import Reading


def read_weights(table: Table, name: str, missing: Missing, training: Mask | None = None) -> Floats:
    """Numbers of 0 or more. The ``training`` rows must each have one, and any other gap is NaN."""
    column = Column(table, name, missing)
    read = read_values(column, None, as_given=True)
    if read.reading.kind in ("category", "date"):
        read = read_values(column, Reading(), as_given=True)
    weights = np.asarray(read.values, float)
    is_limit = np.zeros(len(weights), bool) if read.sides is None else read.sides != 0
    column.refuse((weights < 0) | is_limit, "is no weight. Give a number that is 0 or more.")
    if training is not None:
        for row in np.flatnonzero(training & np.isnan(weights))[:1]:
            raise table.fault(name, row, "the row has no weight. Give it one, such as 1.")
        if training.any() and not weights[training].any():
            raise InputError(f"{table.source}: every weight in {name!r} is zero. Give some rows more.")
    return weights
