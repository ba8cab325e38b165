"""From a stack's out-of-fold estimates to a calibrated distribution."""

import numpy as np
from msgspec import Struct
from scipy.special import ndtri

from ssel_dask.arrays import Floats, Ints, Mask, evenly_spaced
from ssel_dask.features import Features, take_rows
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution.conformal import Conformal, fit_conformal
from ssel_dask.stack.distribution.quantiles import LEVELS, SCORES, Bounds, Distribution
from ssel_dask.stack.distribution.unseen import UnseenTail, unseen_tails
from ssel_dask.stack.estimates import Estimates

# More rows than this change no quantile that matters.
_MOST_ROWS = 20_000
# Further rounds feed on their own draws, and widen the distribution of a small table.
_CENSORED_ROUNDS = 2
# Few enough to stay in the processor's cache.
_ROWS_AT_ONCE = 2_048


class Calibration(Struct, frozen=True, tag=True):
    model: Conformal
    unseen: tuple[UnseenTail, ...] = ()

    def distribution(
        self, estimates: Estimates, bounds: Bounds, features: Features | None = None
    ) -> Distribution:
        quantiles = np.empty((len(estimates.values), len(LEVELS)))
        for start in range(0, len(quantiles), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            self.model.quantiles(estimates[rows], _some(features, rows)).clip(*bounds, out=quantiles[rows])
            for tail in self.unseen:
                quantiles[rows] = tail.spread(quantiles[rows]).clip(*bounds)
        return Distribution(quantiles)


def calibrate(
    estimates: Estimates,
    labels: Labels,
    groups: Ints | None,
    bounds: Bounds,
    weights: Floats | None = None,
    features: Features | None = None,
) -> Calibration:
    """From the measured training rows, out of fold. Copies of a row must share a group.

    With ``weights``, it is the distribution of a new measurement like those that count most.
    With ``features``, it allows for noisy parts of the table.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    rows = evenly_spaced(np.flatnonzero(weights > 0), _MOST_ROWS)
    model = _fit(
        estimates[rows],
        _some(features, rows),
        labels[rows],
        None if groups is None else groups[rows],
        bounds,
        weights[rows],
    )
    return Calibration(model, unseen_tails(labels))


def _some(features: Features | None, rows: Ints | Mask | slice) -> Features | None:
    return None if features is None else take_rows(features, rows)


def _fit(
    estimates: Estimates,
    features: Features | None,
    labels: Labels,
    groups: Ints | None,
    bounds: Bounds,
    weights: Floats,
) -> Conformal:
    """Censored labels are drawn from within their limits, and again after each fit: stochastic EM."""
    y, censored = labels.nearest(estimates.values).astype(float), labels.censored
    if not censored.any():
        return fit_conformal(estimates, features, y, labels, groups, weights, bounds[0])
    draws = ndtri(evenly_spread(estimates.values[censored]))[:, None]
    errors = (y - estimates.values)[y != estimates.values]
    quantiles = estimates.values[censored, None] + np.sqrt(errors @ errors / max(len(errors), 1)) * SCORES
    for _ in range(_CENSORED_ROUNDS):
        y[censored] = Distribution(quantiles.clip(*bounds)).within(labels[censored]).at_scores(draws)[:, 0]
        model = fit_conformal(estimates, features, y, labels, groups, weights, bounds[0])
        quantiles = model.quantiles(estimates[censored], _some(features, censored))
    return model


def evenly_spread(keys: Floats) -> Floats:
    """In place of random draws from 0 to 1: like keys get numbers far apart, by golden-ratio steps."""
    steps = (np.arange(len(keys)) * (5**0.5 - 1) / 2 + 0.5) % 1
    places = np.empty(len(keys))
    places[np.argsort(keys, kind="stable")] = (np.argsort(np.argsort(steps)) + 0.5) / len(keys)
    return places
