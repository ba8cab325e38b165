"""Codes such as -999 that stand for "not measured"."""

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.tables.readings import Reading

_NINES = [999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 999999, 9999999, 99999999, 1e30, 1e99]
CODES = np.array([*_NINES, *(-code for code in _NINES), -9, -99, -99.9, -99.99, -999.25, -888, -8888, -32768])


def codes_and_span(values: Floats) -> tuple[list[float], tuple[float, float] | None]:
    """The possible codes among the values, and the range of all the others."""
    low, high = _extremes(values)
    found: list[float] = []
    if low <= -9 or high >= 999:
        is_code = np.isin(values, CODES)
        if is_code.any():
            found = np.unique(values[is_code]).tolist()
            low, high = _extremes(values[~is_code])
    return found, (low, high) if low <= high else None


def _extremes(values: Floats) -> tuple[float, float]:
    return float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))


def is_far_outside(code: float, span: tuple[float, float] | None) -> bool:
    if span is None:
        return code <= -999
    low, high = span
    if code <= -99 and low >= 0:
        return True
    if code == -9 and low < 0:
        return False
    # Long tails are mostly to the right, and -9 is a plausible reading: those need a wider gap.
    gap = (0.5 if code <= -99 else 2) * max(high - low, abs(low) / 2, abs(high) / 2)
    return high > low and (code < low - gap or code > high + gap)


def gap_codes(codes: list[float], reading: Reading) -> list[float]:
    """Which of these mean "not measured": those that did in training, and those that no result could be."""
    far = [code for code in codes if is_far_outside(code, reading.span)]
    if reading.codes is None:
        return far
    lowest = -99 if reading.span and reading.span[0] >= 0 else -999
    return [code for code in codes if code in reading.codes or (code in far and not lowest < code < 1e30)]


def is_suspect(code: float, values: Floats, span: tuple[float, float] | None) -> bool:
    """Whether a value that is kept, but is repeated outside all the others, deserves a second look."""
    return (
        span is not None
        and not span[0] - 1 <= code <= span[1] + 1
        and int(np.count_nonzero(values == code)) > 2
    )
