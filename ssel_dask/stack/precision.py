"""Weights from stated errors, by feasible generalised least squares.

A label's miss has variance proportional to ``1 + ratio * stated variance``. The ratio is fitted to the
misses, so errors that explain nothing leave the weights equal.
"""

import numpy as np

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.features import Features
from ssel_dask.stack.quick import from_the_others

_RATIOS = np.append(0, np.logspace(-1, 4, 21))
"""In units of the mean stated variance."""
_CLEAR_GAIN = 3.0
"""In log likelihood: chance gives it about once in a hundred times."""
_ROUNDS = 3
_FEWEST_ROWS, _MOST_ROWS = 12, 600


def can_weigh(variance: Floats | None) -> bool:
    stated = np.empty(0) if variance is None else variance[~np.isnan(variance)]
    return len(stated) >= _FEWEST_ROWS and bool(np.ptp(stated))


def misses(features: Features, rows: Ints, y: Floats, variance: Floats, kinds: Ints | None) -> Floats:
    """Held-out residuals of an iteratively reweighted quick stack, on a sample of labels. NaN elsewhere."""
    found, weights = np.full(len(y), np.nan), None
    read = evenly_spaced(np.arange(len(y)), _MOST_ROWS)
    x = features[rows[read]]
    for _ in range(_ROUNDS):
        found[read] = y[read] - from_the_others(x, y[read], 0, weights, kinds)
        if (weights := precisions(y[read], variance[read], found[read])) is None:
            break
    return found


def precisions(y: Floats, variance: Floats, misses: Floats) -> Floats | None:
    """None unless the stated errors clearly explain the misses. A label that states none is a typical one."""
    stated = ~np.isnan(variance)
    seen = stated & ~np.isnan(misses)
    if not can_weigh(variance[seen]) or not misses[seen].any():
        return None
    relative = np.ones(len(y))
    relative[stated] = _apart_from_size(y[stated], variance[stated])
    spreads = np.sqrt(1 + np.outer(_RATIOS, relative[seen]))
    # Laplace's likelihood, so that a few wild misses do not decide it.
    likelihood = -seen.sum() * np.log((np.abs(misses[seen]) / spreads).mean(axis=1)) - np.log(spreads).sum(
        axis=1
    )
    if likelihood.max() < likelihood[0] + _CLEAR_GAIN:
        return None
    return 1 / (1 + _RATIOS[likelihood.argmax()] * relative)


def _apart_from_size(y: Floats, variance: Floats) -> Floats:
    """Over their mean. Errors that grow with the value would favour low values, and so bias the fit."""
    logs = np.log(np.maximum(variance, variance[variance > 0].min()))
    if (y > 0).all():
        size = np.log(y) - np.log(y).mean()
        # From constant errors to proportional ones.
        logs -= size * np.clip(size @ logs / (size @ size or 1), 0, 2)
    relative = np.exp(logs - logs.mean())
    return relative / relative.mean()
