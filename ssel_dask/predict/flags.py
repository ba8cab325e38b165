"""Which predictions of a row to distrust."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ssel_dask.arrays import Mask

_FEW_RESPONSES = 10
"""Among more, nearly every row lies far from some response's measured rows, and that flags no row."""
PARTLY = "only for "


def name_far_responses(reasons: np.ndarray, far: Mapping[str, Mask]) -> None:
    """On rows with no other reason, list the responses that were not measured nearby.

    ``far`` has every response that was predicted.
    """
    listed = {name: rows for name, rows in far.items() if rows.any()}
    if not listed:
        return
    names, table = np.array(list(listed), object), np.column_stack(list(listed.values()))
    rows = np.flatnonzero(table.any(axis=1) & (reasons == ""))
    said: dict[bytes, str] = {}
    for row, pattern in zip(rows, table[rows], strict=True):
        if (key := pattern.tobytes()) not in said:
            own = names[pattern]
            said[key] = (
                f"{', '.join(own)} {'was' if len(own) == 1 else 'were'} not measured near here"
                if len(far) <= _FEW_RESPONSES or len(own) == len(far)
                else f"{PARTLY}{', '.join(own)}: not measured near here"
            )
        reasons[row] = said[key]


def flagged(reasons: np.ndarray) -> Mask:
    """The rows that are extrapolating as a whole."""
    found = reasons != ""
    found[found] = [not reason.startswith(PARTLY) for reason in reasons[found]]
    return found


def count_reasons(reasons: np.ndarray) -> Counter[str]:
    """Rows that are not flagged as a whole count as `PARTLY`, whichever responses they list."""
    return Counter(PARTLY if reason.startswith(PARTLY) else reason for reason in reasons[reasons != ""])
