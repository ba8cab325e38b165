"""The chance that a row meets a condition on one response or several."""

from collections.abc import Sequence

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.labels import Labels
from ssel_dask.predict.question import Term
from ssel_dask.stack.distribution import Dependence, Distribution, joint_chance


def term_levels(term: Term, values: Floats, distribution: Distribution, labels: Labels) -> Floats:
    """(2, rows): the probability levels between which the term holds."""
    above = term.operator.startswith(">")
    split = distribution.below(term.threshold, inclusive=term.operator in ("<=", ">"))
    # A measured value decides it, as does the one value of a response without a distribution.
    decided = np.isnan(distribution.quantiles[:, 0]) | (labels.measured & ~labels.censored)
    split = np.where(decided, term.holds(values) != above, split)
    levels = np.stack([split, np.ones(len(split))] if above else [np.zeros(len(split)), split])
    return np.where(np.isnan(values), np.nan, levels)


def chance_of_all(
    low: Floats, high: Floats, responses: Sequence[int], dependence: Dependence, measured: Mask | None
) -> Floats:
    """``measured`` is (rows, all responses). What fill has read no longer ties the terms together."""
    chances = np.full(len(low), np.nan)
    known = np.flatnonzero(~np.isnan(low + high).any(axis=1))
    if measured is None:
        patterns, kinds = np.zeros((1, len(dependence.noise)), bool), np.zeros(len(known), int)
    else:
        patterns, kinds = np.unique(measured[known], axis=0, return_inverse=True)
    for kind, pattern in enumerate(patterns):
        if len(rows := known[kinds.ravel() == kind]):
            chances[rows] = joint_chance(low[rows], high[rows], _given(dependence, responses, pattern))
    return chances


def _given(dependence: Dependence, responses: Sequence[int], measured: Mask) -> Floats:
    """The responses' correlation once the measured ones are known."""
    scaled = dependence.loadings[measured] / np.sqrt(dependence.noise[measured])[:, None]
    loadings, chosen = dependence.loadings[list(responses)], np.array(responses)
    covariance = loadings @ np.linalg.solve(np.eye(scaled.shape[1]) + scaled.T @ scaled, loadings.T)
    covariance += (chosen[:, None] == chosen) * dependence.noise[chosen]
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
