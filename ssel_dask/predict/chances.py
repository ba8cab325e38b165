"""The chance that a row meets a condition on one response or several."""

from collections.abc import Mapping, Sequence

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.options.settings import Total
from ssel_dask.predict.prediction import Prediction
from ssel_dask.predict.question import Term
from ssel_dask.predict.totals import SLACK
from ssel_dask.stack.distribution import Dependence, LevelDistribution, joint_chance


def probability_span(terms: Sequence[Term], found: Prediction, bounds: tuple[float, float]) -> Floats:
    """(2, rows): the cumulative probabilities between which all these terms on one response hold."""
    low, high = np.zeros(len(found.values)), np.ones(len(found.values))
    for term in terms:
        if term.operator.startswith(">"):
            low = np.maximum(low, _below(term, found, bounds))
        else:
            high = np.minimum(high, _below(term, found, bounds))
    return np.where(np.isnan(found.values), np.nan, [low, np.maximum(low, high)])


def _below(term: Term, found: Prediction, bounds: tuple[float, float]) -> Floats:
    """The probability on the lower side of a term's threshold."""
    labels, inclusive = found.labels, term.operator in ("<=", ">")
    split = found.distribution.below(term.threshold, inclusive)
    if isinstance(found.distribution, LevelDistribution):
        return split
    first, last = found.distribution.quantiles[:, [0, -1]].T
    # Within a limit that no model can narrow, nothing is known.
    split[np.isnan(first)] = np.nan
    # A tail keeps some probability past its last quantile, but not past a bound or a limit.
    is_below = np.less_equal if inclusive else np.less
    split[~is_below(bounds[0], term.threshold) | (labels.lower >= term.threshold)] = 0
    split[is_below(bounds[1], term.threshold) | (labels.upper <= term.threshold)] = 1
    # A value that is known decides it, as does the one value of a constant response.
    decided = (np.isnan(first) | (first == last)) & ~labels.censored
    return np.where(decided, is_below(np.where(first == last, first, found.values), term.threshold), split)


def breaks_total(terms: Sequence[Term], ends: Mapping[int, Floats], total: Total) -> Mask:
    """Where the terms ask for more than the whole, or for less. ``ends`` are each part's, as (2, rows)."""
    broken = []
    for end, (sign, operator) in enumerate(((1, ">"), (-1, "<"))):
        asked, is_strict = {part: sign * each[end] for part, each in ends.items()}, np.array(False)
        most = np.maximum(sign * total.whole + SLACK * total.spread, np.sum(list(asked.values()), axis=0))
        for term in terms:
            if term.response in asked and term.operator.startswith(operator):
                binds = sign * term.threshold >= asked[term.response]
                is_strict = is_strict | (binds & (term.operator == operator))
                asked[term.response] = np.maximum(asked[term.response], sign * term.threshold)
        needed = np.sum(list(asked.values()), axis=0)
        broken.append(np.where(np.isclose(needed, most, 1e-12, 0), is_strict, needed > most))
    return np.any(broken, axis=0)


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
