"""Which other responses say most about the target."""

import numpy as np

from ssel_dask.arrays import Floats

_CHANCE = 1.5


def strength(values: Floats, y: Floats) -> Floats:
    """Each column's squared correlation with ``y``, less what chance gives on the rows that have both.

    Among columns that say nothing, the more often measured is a little stronger.
    """
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=0), 1)
    x, y = np.where(known, values, 0.0), y - y.mean()
    sum_x, sum_y = x.sum(axis=0), y @ known
    product = y @ x - sum_x * sum_y / count
    scale = (np.square(x).sum(axis=0) - sum_x**2 / count) * (np.square(y) @ known - sum_y**2 / count)
    correlation = np.abs(product) / np.sqrt(np.maximum(scale, 1e-12))
    return np.square(np.maximum(correlation - _CHANCE / np.sqrt(count), 0)) + 1e-3 * count / len(y)
