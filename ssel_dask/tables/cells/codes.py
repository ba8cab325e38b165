"""Codes such as -999 that stand for "not measured"."""

from collections.abc import Sequence

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.tables.readings import Reading

MINUS_NINE = -9
"""The one code that may well be a value too, or the limit ``<9``."""
_NINES = [999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 999999, 9999999, 99999999, 1e30, 1e99]
TYPED_CODES = [
    *_NINES,
    *(-code for code in _NINES),
    MINUS_NINE,
    -99,
    -99.9,
    -99.99,
    -999.25,
    -888,
    -8888,
    -32768,
]
NO_DATA = [
    -32767,
    32767,
    65535,
    -(2**31),
    1 - 2**31,
    2**31 - 1,
    2**32 - 1,
    1e20,
    -1e20,
    1e35,
    1e36,
    1e38,
    -1e38,
]
"""What rasters hold where they have no data: mostly the ends of an integer type."""
FLOAT_ENDS = [(9.96e36, 9.97e36), (3.399e38, 3.403e38), (1.79e308, np.finfo(float).max)]
"""netCDF's fill value, and the largest single and double, to however many digits they are written."""

_EXACT = np.array([*TYPED_CODES, *NO_DATA, -777, -6666, -7777, -77777, -88888], float)
_SINGLE = _EXACT[np.abs(_EXACT) < 1e39].astype(np.float32)
CODES = np.unique(np.concatenate([_EXACT, _SINGLE]))
"""With what single precision makes of each."""


def is_float_end(values: Floats | float) -> np.ndarray:
    return np.any([(low <= np.abs(values)) & (np.abs(values) <= high) for low, high in FLOAT_ENDS], axis=0)


def codes_and_span(
    values: Floats, spared: Sequence[float] = ()
) -> tuple[list[float], tuple[float, float] | None]:
    """The possible codes among the values, and the range of all the others."""
    low, high = _extremes(values)
    found: list[float] = []
    if low <= MINUS_NINE or high >= 999:
        is_code = (np.isin(values, CODES) | is_float_end(values)) & ~np.isin(values, spared)
        if is_code.any():
            found = np.unique(values[is_code]).tolist()
            low, high = _extremes(values[~is_code])
    return found, (low, high) if low <= high else None


def _extremes(values: Floats) -> tuple[float, float]:
    return float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))


def is_far_outside(code: float, span: tuple[float, float] | None) -> bool:
    if is_float_end(code):
        return True
    if span is None:
        return code <= -999
    low, high = span
    if code <= -99 and low >= 0:
        return True
    if code == MINUS_NINE and low < 0:
        return False
    # Long tails are mostly to the right, and -9 is a plausible reading: those need a wider gap.
    gap = (0.5 if code <= -99 else 2) * max(high - low, abs(low) / 2, abs(high) / 2)
    return high > low and (code < low - gap or code > high + gap)


def gap_codes(codes: list[float], reading: Reading) -> list[float]:
    """Which of these mean "not measured": those that no result could be, and a stored run's own."""
    far = [code for code in codes if is_far_outside(code, reading.span)]
    lowest = -99 if reading.span and reading.span[0] >= 0 else -999
    sure = [code for code in far if code in NO_DATA or not lowest < code < 1e19]
    return [code for code in codes if code in reading.codes or code in sure]


def is_in_doubt(code: float, values: Floats, span: tuple[float, float] | None) -> bool:
    """Whether it is too far from the others to be taken for a value unasked, though it could be one."""
    if span is None or not is_far_outside(code, span):
        return False
    others = values[(values >= span[0]) & (values <= span[1])]
    # A long tail may reach as many times above its highest value as that lies above the median.
    is_in_tail = span[0] >= 0 and code > 0 and code * np.median(others) <= span[1] ** 2
    return bool(not is_in_tail or np.count_nonzero(values == code) > 1)


def is_suspect(code: float, values: Floats, span: tuple[float, float] | None) -> bool:
    """Whether a value that is kept, but is repeated outside all the others, deserves a second look."""
    return (
        span is not None
        and not span[0] - 1 <= code <= span[1] + 1
        and int(np.count_nonzero(values == code)) > 2
    )
