"""Making parts sum to their whole."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from ssel_dask.arrays import Floats, Mask
from ssel_dask.predict.prediction import Prediction
from ssel_dask.stack.distribution import LEVELS, Distribution

SLACK = 3
"""In deviations of the measured sums: how far a laboratory's rounding may take a row from its whole."""
_DIGITS = 12


def summed_up(
    parts: Sequence[Prediction], bounds: Sequence[tuple[float, float]], whole: float, spread: float
) -> list[Prediction]:
    """A part that is not known exactly moves, within its bounds and its limit.

    Where only one is unknown, it is as certain as the measured sums, whose deviation is ``spread``.
    """
    floor, ceiling = np.array(bounds).T[:, :, None]
    ceiling = np.minimum(ceiling, whole) if (floor >= 0).all() else ceiling
    lower, upper = np.array([[part.labels.lower, part.labels.upper] for part in parts]).transpose(1, 0, 2)
    free: Mask = lower != upper
    ends = np.array(
        [np.fmax(lower, np.where(free, floor, -np.inf)), np.fmin(upper, np.where(free, ceiling, np.inf))]
    )
    low, high = ends.copy()
    before = np.array([part.values for part in parts])
    after = _shared_out(
        before, np.array([part.distribution.deviation() ** 2 for part in parts]), low, high, whole
    )
    alone = (free.sum(axis=0) == 1) & ~np.isnan(after).any(axis=0)
    # No part can take more than the others leave, give or take the laboratory's rounding.
    for place in range(len(parts)) if (floor >= 0).all() else ():
        left = whole + SLACK * spread - np.delete(low, place, axis=0).sum(axis=0)
        high[place] = np.fmin(high[place], np.fmax(left, after[place]))
    found = []
    for place, part in enumerate(parts):
        quantiles = part.distribution.table + np.nan_to_num(after - before)[place, :, None]
        quantiles[alone & free[place]] = after[place, alone & free[place], None] + spread * ndtri(LEVELS)
        quantiles = quantiles.clip(low[place, :, None], high[place, :, None])
        # Without the noise of subtraction, which would put a part that is at most 40 just above it.
        quantiles = quantiles.round(_DIGITS - int(np.log10(abs(whole) or 1)))
        inside = quantiles.clip(*ends[:, place, :, None])
        found.append(Prediction(after[place], Distribution(inside), part.labels))
    return found


def _shared_out(values: Floats, variances: Floats, low: Floats, high: Floats, whole: float) -> Floats:
    """Each part takes its share of the variance, until they sum up or meet their ends.

    Arrays are (parts, rows). A row that lacks a part stays as it is.
    """
    variances = np.nan_to_num(variances)
    # A part that seems certain still gives way when no other can.
    give = variances + 1e-9 * np.where(variances.any(axis=0), variances.max(axis=0), 1)
    for _ in range(len(values)):
        gap = np.nan_to_num(whole - values.sum(axis=0))
        shares = give * np.where(gap > 0, values < high, values > low)
        values = (values + gap * shares / np.where(shares.any(axis=0), shares.sum(axis=0), 1)).clip(low, high)
    return values
