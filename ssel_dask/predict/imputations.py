"""Multiple imputation of values that fill must not read as exact: limits, and those with a large error."""

import numpy as np
import scipy

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels
from ssel_dask.store import Store

DRAWS = 8


def excess_variance(store: Store, responses: Ints | int, labels: Labels) -> Floats:
    """How far each stated variance passes the largest of training, whose errors fill has learnt."""
    if labels.variance is None:
        return np.zeros(labels.shape)
    return np.fmax(labels.variance - store.inputs.largest_variances[responses], 0)


def normal_posterior(
    centres: Floats, variance: Floats | float, readings: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """Means and deviations, once predictions and readings are combined by their precisions."""
    gain = variance / (variance + noise)
    return centres + gain * (readings - centres), np.sqrt(variance * (1 - gain))


def imputations(
    store: Store, last_iteration: int, response: int, labels: Labels, predicted: Floats
) -> Floats:
    """(draws, labels): evenly spaced quantiles of the chain's normal error, given each label.

    Each response has an order of its own, so several responses' draws form a Latin hypercube.
    """
    inputs = store.inputs
    log, bounds = inputs.manifest.marginals[response].log, inputs.shown_bounds(response)
    learnt = inputs.values(np.array([response]), (oof := store.out_of_fold(response, last_iteration))[0])[0]

    def scaled(values: Floats) -> Floats:
        """A prediction may lie below the least label, and have no logarithm."""
        return np.log(np.maximum(values, learnt.min())) if log else values

    spread = np.sqrt(np.nanmean(np.square(scaled(learnt) - scaled(oof[1])))) or 1e-9
    centres = scaled(np.where(np.isnan(predicted), learnt.mean(), predicted))
    censored, stated = labels.censored, labels.stated
    # A value with an error draws the centre toward it. On a log scale its error is relative.
    variance = excess_variance(store, response, labels) / (np.exp(2 * scaled(stated)) if log else 1)
    variance = np.where(censored, np.inf, variance)
    centres, spread = normal_posterior(centres, spread**2, scaled(stated), variance)
    ends = np.array([np.where(censored, labels.nearest(np.full(len(labels), end)), end) for end in bounds])
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = ((np.log(ends.clip(0)) if log else ends) - centres) / spread
        levels = (np.random.default_rng(response).permutation(DRAWS)[:, None] + 0.5) / DRAWS
        draws = centres + spread * scipy.stats.truncnorm.ppf(levels, low, high)
    draws = np.exp(draws) if log else draws
    return np.where(np.isfinite(draws), draws, stated).clip(*ends)
