"""Parts of a table that are noisier than the models can tell, such as one rock type or one instrument."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import FeatureMatrix, Features

_MOST_STUMPS, _FEWEST_ROWS = 3, 20
_BEYOND_CHANCE = 12.0
"""A chi-square must pass this, and twice the logarithm of the number of columns that were tried."""
_QUIETEST = 0.1


class Stump(Struct, frozen=True):
    """One factor for the rows above a threshold of a feature, and one for the others."""

    column: int
    threshold: float
    factors: tuple[float, float]


def noise_factors(stumps: Sequence[Stump], features: Features) -> Floats:
    (x, columns), factors = _dense_part(features), np.ones(len(features))
    for stump in stumps:
        above = x[:, columns.searchsorted(stump.column)] > stump.threshold
        factors *= np.where(above, stump.factors[1], stump.factors[0])
    return factors


def fit_noise(features: Features, sizes: Floats, weights: Floats, independent: float) -> tuple[Stump, ...]:
    """Boosted stumps, each on the column that correlates best with what is left of the errors' sizes.

    They are fitted to the sizes' square roots, so that a few wild labels do not make a part noisy.
    """
    (x, columns), stumps = _dense_part(features), list[Stump]()
    if len(x) < 2 * _FEWEST_ROWS or not len(columns) or not sizes.any():
        return ()
    shares, gaps = weights / weights.sum(), np.isnan(x)
    centred = np.where(gaps, 0, x).astype(float)
    centred = np.where(gaps, 0, centred - shares @ centred / np.maximum(shares @ ~gaps, 1e-300))
    spreads = np.maximum(shares @ centred**2, 1e-300)
    worth = independent / len(x) / (shares @ shares)
    for _ in range(_MOST_STUMPS):
        roots = np.sqrt(sizes / noise_factors(stumps, features))
        roots /= shares @ roots
        best = (np.square((shares * (roots - 1)) @ centred) / spreads).argmax()
        stump, explained = _best_stump(int(columns[best]), x[:, best], roots, shares)
        if worth * explained <= (_BEYOND_CHANCE + 2 * np.log(len(columns))) * (shares @ (roots - 1) ** 2):
            break
        stumps.append(stump)
    return tuple(stumps)


def _best_stump(column: int, values: Floats, roots: Floats, shares: Floats) -> tuple[Stump, float]:
    """With the variance that it explains. ``roots`` have a mean of 1, and a gap counts as low."""
    values = np.where(np.isnan(values), -np.inf, values)
    order = np.argsort(values, kind="stable")
    cuts = np.arange(_FEWEST_ROWS - 1, len(values) - _FEWEST_ROWS)
    lower, upper = values[order[cuts]], values[order[cuts + 1]]
    below = shares[order].cumsum()[cuts].clip(1e-12, 1 - 1e-12)
    excess = (shares * (roots - 1))[order].cumsum()[cuts]
    explained = (lower < upper) * excess**2 / (below * (1 - below))
    cut = explained.argmax()
    low, high = np.maximum(
        np.square(1 + excess[cut] / np.array([below[cut], below[cut] - 1])), _QUIETEST
    ).tolist()
    return Stump(column, float(lower[cut] + upper[cut]) / 2, (low, high)), float(explained[cut])


def _dense_part(features: Features) -> tuple[Floats, Ints]:
    """All but the fingerprints, and which columns those are."""
    if isinstance(features, FeatureMatrix):
        return features.dense, np.flatnonzero(~features.is_sparse)
    return features, np.arange(features.shape[1])
