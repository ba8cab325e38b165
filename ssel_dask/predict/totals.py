"""Making parts sum to their whole."""

import numpy as np

from ssel_dask.arrays import Floats, Mask


def share_out(values: Floats, variances: Floats, free: Mask, bounds: Floats, whole: float) -> Floats:
    """Move the ``free`` parts, each by its share of the variance, until they sum up or meet their bounds.

    Arrays are (parts, rows), and ``bounds`` is (parts, 2). A row that lacks a part stays as it is.
    """
    low, high = bounds.T[:, :, None]
    variances = np.nan_to_num(variances)
    # A part that seems certain still gives way when no other can.
    give = variances + 1e-9 * np.where(variances.any(axis=0), variances.max(axis=0), 1)
    for _ in range(len(values)):
        gap = np.nan_to_num(whole - values.sum(axis=0))
        shares = give * (free & np.where(gap > 0, values < high, values > low))
        moved = (values + gap * shares / np.where(shares.any(axis=0), shares.sum(axis=0), 1)).clip(low, high)
        values = np.where(free, moved, values)
    return values
