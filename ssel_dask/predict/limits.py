"""Where a value that is known only as a limit may lie, so that fill does not read it as exact."""

import numpy as np
from scipy.stats import truncnorm

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels
from ssel_dask.store import Store

DRAWS = 8


def draws_within(
    store: Store, last_iteration: int, response: int, labels: Labels, predicted: Floats
) -> Floats:
    """(draws, labels): evenly spaced quantiles of the chain's normal error, cut to each limit.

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
    ends = np.array([labels.nearest(np.full(len(labels), bound)) for bound in bounds])
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = ((np.log(ends.clip(0)) if log else ends) - centres) / spread
        levels = (np.random.default_rng(response).permutation(DRAWS)[:, None] + 0.5) / DRAWS
        draws = centres + spread * truncnorm.ppf(levels, low, high)
    draws = np.exp(draws) if log else draws
    return np.where(np.isfinite(draws), draws, labels.stated).clip(*ends)
