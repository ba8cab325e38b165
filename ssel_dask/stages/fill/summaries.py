"""A few numbers that describe a row's measured values, however many there are."""

import numpy as np

from ssel_dask.arrays import Floats

_SHARPNESS = (0, 1, 3)


def summarise(measured: Floats, strengths: Floats) -> Floats:
    """Means that favour strong responses ever more, then extremes, median, deviation and count."""
    known, values = ~np.isnan(measured), np.nan_to_num(measured)
    weights = np.power.outer(np.abs(strengths) / np.abs(strengths).max(), _SHARPNESS)
    # A mean of a few weak responses stays near 0.
    doubt = 0.2 * weights.mean(axis=0)
    means = np.einsum("ij,jk->ik", values * np.sign(strengths), weights)
    means /= np.einsum("ij,jk->ik", known, weights) + doubt
    count = np.maximum(known.sum(axis=1), 1)
    places = np.column_stack([0 * count, (count - 1) // 2, count - 1])
    ordered = np.take_along_axis(np.nan_to_num(np.sort(measured, axis=1)), places, axis=1)
    variance = np.square(values).sum(axis=1) / count - np.square(values.sum(axis=1) / count)
    return np.column_stack([means, ordered, np.sqrt(np.maximum(variance, 0)), known.sum(axis=1)])
