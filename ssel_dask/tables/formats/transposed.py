"""A table with a column for each sample."""

import numpy as np

from ssel_dask.tables.cells.tokens import plain_number
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.formats.header import DEFAULT_KEYS, Wanted
from ssel_dask.tables.formats.records import Records


def is_transposed(records: Records, wanted: Wanted) -> bool:
    """Unless a row holds more of the wanted names than the first column does."""

    def matches(cells: list[str]) -> int:
        names = Names(filter(None, cells))
        return len(names.matching(wanted(names)))

    return bool(len(records)) and matches(records.column(0).to_pylist()) >= max(map(matches, records.head()))


def transposed(records: Records, wanted: Wanted) -> Records:
    """Without its titles. The samples' names, which head the columns, become the key."""
    counts = records.ends - records.starts
    records = records[int(np.argmax(counts > 0.6 * counts.max())) :]
    corner, *samples = records.row(0)
    samples = list(filter(None, samples))
    names = Names(filter(None, records.column(0).to_pylist()))
    are_names = len(set(samples)) == len(samples) and not any(
        (plain_number(each) or 0) % 1 for each in samples
    )
    is_taken = names.matching(DEFAULT_KEYS) or any(corner in names.like(each) for each in wanted(names))
    if are_names and not is_taken:
        header = Records.from_rows([[DEFAULT_KEYS[0], *records.row(0)[1:]]], [records.lines[0]])
        records = Records.joined([header, records[1:]])
    return records.transposed()
