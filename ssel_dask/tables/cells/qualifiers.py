"""What a qualifier or relation column says about the number beside it."""

from ssel_dask.tables.cells.vocabulary import BELOW_DETECTION, NOT_MEASURED, folded
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

BELOW = {"<", "<=", "=<", "≤", "<<", "lt", "le", "lessthan", "below", "left"}
NOT_DETECTED = {"u", "uj", "nd", "n.d.", "n/d", "nondetect", "non-detect", "undetected"}
ABOVE = {">", ">=", "=>", "≥", ">>", "gt", "ge", "greaterthan", "above", "right", "overrange"}
EQUAL = {"=", "==", "eq", "equal", "~", "≈", "ca", "ca.", "approx", "approx.", "j", "estimated", "detected"}
"""``J`` marks an estimate, which is still a measurement."""


def side_of(qualifier: str) -> int | None:
    """``BELOW_LIMIT``, ``ABOVE_LIMIT``, or 0 for a plain value or a blank. None for an unknown spelling."""
    word = folded(qualifier).strip("'\"")
    if word in BELOW or word in NOT_DETECTED or BELOW_DETECTION.fullmatch(word):
        return BELOW_LIMIT
    if word in ABOVE:
        return ABOVE_LIMIT
    return 0 if word in EQUAL or word in NOT_MEASURED else None
