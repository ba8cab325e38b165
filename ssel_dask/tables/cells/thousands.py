"""Whether ``1,234`` and ``1.234`` are over a thousand. Training decides for a column, and new rows follow."""

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Mask
from ssel_dask.tables.cells.column import Column
from ssel_dask.tables.readings import Reading

SMALL = 100
"""Among values below this, such as 0.512 and 1.733, ``1,234`` is as likely a slip of the finger."""
EITHER = {
    ",": "may have a decimal comma or a thousands separator. Write it with a point, or no mark.",
    ".": "may have a decimal point or a thousands separator. Remove the thousands separators.",
}


def learn_thousands(
    column: Column, ambiguous: dict[str, Mask], own: frozenset[str], others: Floats, reading: Reading
) -> Reading:
    """``own`` are the decimal marks that the column shows, and ``others`` its plain numbers."""
    seen = own | column.table.marks
    commas = False if {","} in (own, seen) else None
    if ambiguous[","].any() and seen == {"."} and not _are_small(others):
        commas = True
    if commas is None:
        column.refuse(ambiguous[","], EITHER[","])
    return replace(reading, comma_groups=commas, point_groups=bool(ambiguous["."].any()) and seen == {","})


def thousands(column: Column, ambiguous: dict[str, Mask], reading: Reading) -> Mask:
    """The cells whose mark separates thousands."""
    grouped = {",": ambiguous[","] & bool(reading.comma_groups), ".": ambiguous["."] & reading.point_groups}
    if reading.comma_groups is None and ambiguous[","].any():
        # Training did not tell, so the row's own cells must.
        points, commas = (column.table.row_marks[mark] for mark in ".,")
        is_small = _are_small(np.array(reading.span or ()))
        column.refuse(ambiguous[","] & ((points == commas) | (points & is_small)), EITHER[","])
        grouped[","] = ambiguous[","] & points
    for mark, cells in grouped.items():
        if column.is_new and len(column.table.marks) == 1:
            # Other rows never change how a cell is read, but they can show that it would be misread.
            is_doubtful = cells if mark in column.table.marks else ambiguous[mark] & ~cells
            column.refuse(
                is_doubtful,
                "may have a decimal mark or a thousands separator, since this table and the run's write "
                "numbers differently. Write it with no mark, or as in 1.234e0.",
            )
        if cells.any():
            column.warn(f"Numbers such as 1{mark}234 were read as thousands")
    return grouped[","] | grouped["."]


def _are_small(numbers: Floats) -> bool:
    return len(numbers) > 0 and np.abs(numbers).max() < SMALL
