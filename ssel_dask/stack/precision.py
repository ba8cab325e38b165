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
_MISFIT = 10
"""The fitted ratio is raised so many times. A precise label's miss is mostly the model's misfit, and a
learner that took it for noise would smooth such labels away. Too high a ratio only wastes the rough ones."""
_ROUNDS = 3
_FEWEST_ROWS, _FEWEST_UNSTATED, _MOST_ROWS = 12, 5, 600


def can_weigh(variance: Floats | None) -> bool:
    """Whether enough labels differ in what they state."""
    return variance is not None and len(variance) >= _FEWEST_ROWS and bool(np.ptp(np.nan_to_num(variance)))


def misses(features: Features, rows: Ints, y: Floats, variance: Floats, kinds: Ints | None) -> Floats:
    """Held-out residuals of an iteratively reweighted quick stack, on a sample of labels. NaN elsewhere."""
    found = np.full(len(y), np.nan)
    read = evenly_spaced(np.arange(len(y)), _MOST_ROWS)
    x, weights = features[rows[read]], _first_weights(variance, read)
    for _ in range(_ROUNDS):
        found[read] = y[read] - from_the_others(x, y[read], 0, weights, kinds)
        if (weights := precisions(y[read], variance[read], found[read])) is None:
            break
    return found


def _first_weights(variance: Floats, read: Ints) -> Floats | None:
    """With equal weights, a few rough labels would spoil every prediction, and so hide the difference."""
    if not len(stated := variance[variance > 0]):
        return None
    low = np.quantile(stated, 0.25)
    return low / np.fmax(variance[read], low)


def precisions(y: Floats, variance: Floats, misses: Floats) -> Floats | None:
    """None unless the stated errors clearly explain the misses.

    An error of 0 is impossible, and counts as none. Labels that state none share a variance of their own.
    """
    stated, seen = variance > 0, ~np.isnan(misses)
    if not (can_weigh(variance[seen]) and misses[stated & seen].any()):
        return None
    sizes, relative = np.abs(misses), np.ones(len(y))
    relative[stated] = _apart_from_size(y[stated], variance[stated])
    own = stated if (seen & ~stated).sum() >= _FEWEST_UNSTATED else np.ones(len(y), bool)

    def spreads_at(ratios: Floats) -> Floats:
        spreads = np.sqrt(1 + np.outer(ratios, relative))
        spreads *= (sizes / spreads)[:, own & seen].mean(axis=1, keepdims=True)
        if not own.all():
            spreads[:, ~own] = max(sizes[seen & ~own].mean(), spreads.min() / 100)
        return spreads

    # Laplace's likelihood, so that a few wild misses do not decide it.
    gains = seen.sum() * np.log(sizes[seen].mean()) - np.log(spreads_at(_RATIOS)[:, seen]).sum(axis=1)
    if gains.max() < _CLEAR_GAIN:
        return None
    (best,) = spreads_at(_MISFIT * _RATIOS[[gains.argmax()]])
    return np.square(best.min() / best)


def _apart_from_size(y: Floats, variance: Floats) -> Floats:
    """Over their mean. Errors that grow with the value would favour low values, and so bias the fit."""
    logs = np.log(variance)
    if (y > 0).all():
        size = np.log(y) - np.log(y).mean()
        # From constant errors to proportional ones.
        logs -= size * np.clip(size @ logs / (size @ size or 1), 0, 2)
    relative = np.exp(logs - logs.mean())
    return relative / relative.mean()
