"""A quick stack, for what must be estimated before the members are fitted: limits and precisions."""

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners import BUILT_IN, Sample
from ssel_dask.stack.weights import Prior, weigh

_LEARNERS = ("ridge", "kernel_ridge", "extra_trees")
_FOLDS = 3


def from_the_others(
    x: Floats, y: Floats, seed: int, weights: Floats | None = None, kinds: Ints | None = None
) -> Floats:
    """A prediction of each row, made without it."""
    parts = np.random.default_rng(seed).permutation(len(y)) % _FOLDS
    predicted = np.empty((len(y), len(_LEARNERS) + 1))
    for part in range(_FOLDS):
        held_out, kept = parts == part, parts != part
        own = None if weights is None else weights[kept]
        sample = Sample(x[kept], y[kept], parts[kept], None, seed, weights=own, kinds=kinds)
        members = [BUILT_IN[name].fit(sample).predict(x[held_out]) for name in _LEARNERS]
        predicted[held_out] = np.column_stack(
            [*members, np.full(held_out.sum(), np.average(y[kept], weights=own))]
        )
    return predicted @ weigh(predicted - y[:, None], Prior.even(len(_LEARNERS)), None, weights)
