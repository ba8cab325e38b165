"""What a qualifier or relation column says about the number beside it."""

import re

from ssel_dask.tables.cells.vocabulary import BELOW_DETECTION, NOT_MEASURED, folded
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

BELOW = {"<", "<=", "=<", "≤", "<<", "lt", "le", "lessthan", "below", "left"}
NOT_DETECTED = {"u", "uj", "nd", "n.d.", "n/d", "nondetect", "non-detect", "undetected", "notpresent"}
ABOVE = {">", ">=", "=>", "≥", ">>", "gt", "ge", "greaterthan", "above", "right", "overrange"}
EQUAL = {"=", "==", "eq", "equal", "~", "≈", "ca", "ca.", "approx", "approx.", "j", "estimated", "detected"}
CAVEATS = {"j+", "j-", "jb", "bj", "jh", "jl", "nj", "b", "d", "e", "h"}
"""Estimated, found in the blank, diluted or held too long. Such a result is still a measurement."""
REJECTED = {"r", "rej", "rejected"}

_IN_WORDS = re.compile(r"(?:present|detected)?(below|above)[a-z]*(?:limit|level|range)")


def side_of(qualifier: str) -> int | None:
    """``BELOW_LIMIT``, ``ABOVE_LIMIT``, or 0 for a plain value or a blank. None for an unknown spelling."""
    word = folded(qualifier).strip("'\"*")
    if worded := _IN_WORDS.fullmatch(word):
        word = worded[1]
    if word in BELOW or word in NOT_DETECTED or BELOW_DETECTION.fullmatch(word):
        return BELOW_LIMIT
    if word in ABOVE:
        return ABOVE_LIMIT
    return 0 if word in EQUAL or word in CAVEATS or word in NOT_MEASURED else None
