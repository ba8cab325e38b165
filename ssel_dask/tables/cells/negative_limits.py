"""Whether -5 means ``<5``, as in many geochemical databases."""

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.tables.cells.column import Column
from ssel_dask.tables.cells.units import MOST_CODES

MOST_LIMITS = 12
"""A column gathers a limit from each method and decade. More negative numbers than this are measurements."""
FEWEST_REPEATS = 3
"""Among results that seldom repeat, the same round number this often is no chance."""
FEWEST_BESIDE_GAP = 8
"""Values that ran through zero would fall in the gap about as often as beside it. That all of eight miss it
has a chance of under 1%."""
MOST_IN_GAP = 0.05
"""Of the values beside the gap: a few results of a finer method do not close it."""
USUAL_CODES = {1, 9}
"""Negated, these often stand for "not measured"."""


def has_negative_limits(column: Column, values: Floats) -> bool:
    """``values`` are the training column's, without its codes and its stated limits."""
    asked = column.negative_limits
    if asked is False or not (values < 0).any():
        return bool(asked)
    if asked and column.is_response:
        return True
    negative = values[values < 0]
    if not asked and not _is_round(negative[0]):  # Most columns end here, before any sorting.
        return False
    limits, counts = np.unique(-negative, return_counts=True)
    positive = values[values > 0]
    are_few_and_round = len(limits) <= MOST_LIMITS and all(map(_is_round, limits))
    if asked:
        # The option is for assays, and the same table may hold longitudes and dips.
        if not (are_limits := are_few_and_round and len(positive) > 0):
            column.warn("Negative numbers kept as values, since they do not look like limits")
        return are_limits
    levels = np.unique(positive)
    if not are_few_and_round or not len(levels) or np.array_equal(levels, [1]):
        return False
    # Nothing is reported between -5 and 5, and results pile up at -5.
    in_gap = np.count_nonzero(np.abs(values) < limits[0])
    beside_gap = counts.sum() + np.count_nonzero((positive >= limits[0]) & (positive <= 2 * limits[0]))
    if len(limits) > 1 and counts.sum() < 2 * len(limits):
        return False
    seldom_repeat = 2 * len(levels) > len(positive)
    if in_gap > MOST_IN_GAP * beside_gap:
        # A finer method fills the gap from above. Values that ran through zero would fill it from below too.
        if not seldom_repeat or counts.min() < 2:
            return False
        are_limits = (
            column.is_response
            and counts.min() >= FEWEST_REPEATS
            and counts.sum() >= FEWEST_BESIDE_GAP
            and levels[-1] > limits[-1]
            and not set(limits) <= USUAL_CODES
        )
    else:
        # Temperatures of -20, 25 and 37 are settings. Coarse results start at the limit: -10, 10, 20, 30.
        are_results = len(levels) > 2 * len(limits) and (
            seldom_repeat or len(levels) > MOST_CODES or levels[0] == limits[0]
        )
        are_limits = are_results and (
            beside_gap >= FEWEST_BESIDE_GAP or (seldom_repeat and counts.max() >= FEWEST_REPEATS)
        )
    if not are_limits:
        column.warn("Negative numbers kept as values, though they may be limits (see --negative-limits)")
    return bool(are_limits)


def _is_round(number: float) -> bool:
    return bool(float(f"{number:.2g}") == number)
