"""Correlations of columns with gaps, each pair on the rows that have both."""

from typing import TypeAlias

import numpy as np
from scipy.sparse import csc_array

from ssel_dask.arrays import Floats

Gappy: TypeAlias = Floats | csc_array
"""(rows, columns): an array with NaN gaps, or a sparse one whose stored entries are the known ones."""


def correlation_with_gaps(left: Gappy, right: Gappy, *, centred: bool = True) -> tuple[Floats, Floats]:
    """Of each column of ``left`` with each of ``right``, and how many rows each pair shares.

    A pair that does not vary has 0. Residuals, whose mean is known to be 0, are not ``centred``.
    """
    (x, has_x), (y, has_y) = filled(left), filled(right)

    def sums(a: Gappy, b: Gappy) -> Floats:
        product = a.T @ b
        return product if isinstance(product, np.ndarray) else product.toarray()

    pairs, products = sums(has_x, has_y), sums(x, y)
    x_squares = sums(x * x, has_y)
    y_squares = x_squares.T if left is right else sums(has_x, y * y)
    varies = np.ones(pairs.shape, bool)
    if centred:
        x_sums, y_sums, count = sums(x, has_y), sums(has_x, y), np.maximum(pairs, 1)
        x_means, y_means = x_sums * x_sums / count, y_sums * y_sums / count
        # What is left of a constant is rounding.
        varies = (x_means < (1 - 1e-12) * x_squares) & (y_means < (1 - 1e-12) * y_squares)
        products, x_squares, y_squares = (
            products - x_sums * y_sums / count,
            x_squares - x_means,
            y_squares - y_means,
        )
    scale = np.sqrt(x_squares.clip(0)) * np.sqrt(y_squares.clip(0))
    return (products / np.where(varies & (scale > 0), scale, np.inf)).clip(-1, 1), pairs


def filled(x: Gappy) -> tuple[Gappy, Gappy]:
    """With 0 in the gaps, and a table of 1 where a value is known."""
    if isinstance(x, np.ndarray):
        known = ~np.isnan(x)
        return np.where(known, x, 0), known.astype(x.dtype)
    return x, csc_array((np.ones(len(x.data), x.dtype), x.indices, x.indptr), shape=x.shape)
