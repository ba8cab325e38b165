"""A few training rows that stand for them all, by kernel herding (Chen, Welling and Smola, 2010)."""

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints

_COSINES = 4
_PASSES = 4


def representative_rows(x: Floats, count: int) -> Ints:
    """Rows among which each column is distributed much as it is in all of ``x``.

    A random 32 would put each feature's contributions off by a sixth of their deviation.
    """
    if len(x) <= count:
        return np.arange(len(x))
    kernel = _kernel(x)
    chosen: list[int] = []
    # The first pass adds a row at a time, and later ones exchange each row for the best there is.
    for step in range(_PASSES * count):
        if step >= count:
            chosen.pop(0)
        discrepancy = 2 * kernel[chosen].sum(axis=0) + kernel.diagonal()
        discrepancy[chosen] = np.inf
        chosen.append(int(discrepancy.argmin()))
    return np.sort(chosen)


def _kernel(x: Floats) -> Floats:
    """Centred. Its sum over some rows is how far their moments and distributions lie from the whole's."""
    values = _standardised(x)
    # A 0/1 column's square is itself, and would count it twice.
    squares = _standardised(values**2) * (pd.DataFrame(x).nunique().to_numpy() > 2)
    kernel = values @ values.T + squares @ squares.T
    # The terms of the Cramér–von Mises distance.
    ranks = np.nan_to_num(pd.DataFrame(x).rank().to_numpy() / (len(x) + 1))
    for order in range(1, _COSINES + 1):
        terms = np.cos(order * np.pi * ranks)
        terms = 2 * (terms - terms.mean(axis=0)) / order
        kernel += terms @ terms.T
    return kernel


def _standardised(x: Floats) -> Floats:
    """A gap stands at the mean."""
    centred = np.nan_to_num(x - np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(axis=0), 1))
    return centred / np.where((deviations := centred.std(axis=0)) > 0, deviations, 1)
