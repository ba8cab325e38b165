"""How the responses err together: a Gaussian copula of their normal scores."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy.special import ndtr, ndtri

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.spectrum import eigh_single

# The factors come from this many responses, and the others are regressed on them, so time is linear.
_MOST_ANCHORS = 512
_MOST_FACTORS = 32
# No response is wholly told by the others, and so every correlation matrix can be inverted.
_LEAST_NOISE = 0.002
# One wild label must not make a correlation.
_LARGEST_SCORE = 3.5
_FEWEST_SHARED_ROWS = 4
# In standard errors. What a correlation has beyond this is its own, however weak the other pairs are.
_CLEAR = 2.0
_POINTS = 64
_ROWS_AT_ONCE = 1_024


class Dependence(Struct, frozen=True):
    """The correlation matrix is ``loadings @ loadings.T + diag(noise)``."""

    loadings: Floats
    """(responses, factors)"""
    noise: Floats

    def correlation(self, responses: Sequence[int] | Ints) -> Floats:
        """A response may be named twice."""
        chosen = np.asarray(responses, dtype=int)
        loadings = self.loadings[chosen]
        return np.where(chosen[:, None] == chosen, 1.0, loadings @ loadings.T)


def fit_dependence(scores: Floats) -> Dependence:
    """Probabilistic principal components of the shrunk correlations of (responses, rows) with NaN gaps."""
    anchors = _anchors((~np.isnan(scores)).sum(axis=1))
    if len(anchors) < 2:
        return Dependence(np.zeros((len(scores), 0)), np.ones(len(scores)))
    correlations = _shrunk(*_correlations(scores, anchors), anchors)
    variances, directions = eigh_single(correlations[anchors])
    left_out = max(len(anchors) - _MOST_FACTORS, 1)
    rest = max(variances[:left_out].mean(), _LEAST_NOISE)
    kept = left_out + np.flatnonzero(variances[left_out:] > rest)[::-1]
    loadings = correlations @ (directions[:, kept] * np.sqrt(variances[kept] - rest) / variances[kept])
    loadings /= np.sqrt(np.maximum((loadings**2).sum(axis=1, keepdims=True) / (1 - _LEAST_NOISE), 1))
    loadings *= np.sqrt(_steady_share(~np.isnan(scores), len(kept)))
    return Dependence(loadings, 1 - (loadings**2).sum(axis=1))


def _steady_share(present: Mask, factors: int) -> float:
    """Ridge regression: conditioning on many values magnifies the noise of correlations from few rows."""
    counts, responses = present.sum(axis=0), present.any(axis=1).sum()
    shared_rows = (counts * (counts - 1)).sum() / (responses * (responses - 1))
    return (shared_rows + 1) / (shared_rows + 1 + min(counts.mean(), factors))


def _anchors(counts: Ints) -> Ints:
    """Spread over the responses, favouring those with more labels."""
    usable = np.flatnonzero(counts >= _FEWEST_SHARED_ROWS)
    if len(usable) <= _MOST_ANCHORS:
        return usable
    total = np.cumsum(counts[usable])
    return usable[np.unique(np.searchsorted(total, np.linspace(1, total[-1], _MOST_ANCHORS)))]


def _correlations(scores: Floats, anchors: Ints) -> tuple[Floats, Floats]:
    """Of each response with each anchor on the rows that they share, and the count of those rows."""
    present = (~np.isnan(scores)).astype(np.float32)
    centred = np.nan_to_num(scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE).astype(np.float32), copy=False)
    centred -= centred.sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)
    centred *= present
    squares, shared = centred**2, present @ present[anchors].T
    sizes = np.sqrt((squares @ present[anchors].T) * (present @ squares[anchors].T))
    # Scores that never vary leave only rounding.
    usable = (shared >= _FEWEST_SHARED_ROWS) & (sizes > 1e-4 * shared)
    return (centred @ centred[anchors].T) / np.where(usable, sizes, np.inf), shared * usable


def _shrunk(correlations: Floats, shared: Floats, anchors: Ints) -> Floats:
    """Empirical Bayes: toward 0, where a pair's sampling variance outweighs that of true correlations."""
    own = anchors, np.arange(len(anchors))
    rows = np.maximum(shared - 1, 0).astype(float)
    rows[own] = 0
    sampling = 1 / np.maximum(rows, 1)
    usual = max(float(((correlations**2 - sampling) * rows).sum() / max(rows.sum(), 1)), 0)
    prior = np.maximum(usual, correlations**2 - _CLEAR**2 * sampling)
    shrunk = correlations * prior / (prior + sampling)
    shrunk[own] = 1
    return shrunk


def joint_chance(low: Floats, high: Floats, correlation: Floats) -> Floats:
    """The chance that every term lies between its two probability levels, each of shape (rows, terms).

    It is Genz's (1992) sequential conditioning, on one fixed set of points.
    """
    terms = low.shape[1]
    if terms == 1:
        return np.maximum(high - low, 0)[:, 0]
    from scipy.stats import qmc

    points = qmc.Sobol(terms - 1, scramble=False).random(_POINTS).T + 0.5 / _POINTS
    # Two terms on one response would leave nothing to condition on.
    correlation = (correlation + 1e-9 * np.eye(terms)) / (1 + 1e-9)
    chances = np.empty(len(low))
    for start in range(0, len(low), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        chances[rows] = _conditioned_in_turn(low[rows], high[rows], correlation, points)
    return chances


def _conditioned_in_turn(low: Floats, high: Floats, correlation: Floats, points: Floats) -> Floats:
    # The least likely term goes first, where it is exact.
    order = np.argsort(high - low, axis=1, kind="stable")
    low, high = (np.take_along_axis(levels, order, axis=1).T[:, :, None] for levels in (low, high))
    factor = np.linalg.cholesky(correlation[order[:, :, None], order[:, None]]).transpose(1, 2, 0)[..., None]
    start, width = low[0], np.maximum(high[0] - low[0], 0)
    chance, draws = width, []
    for term, point in enumerate(points, start=1):
        draws.append(ndtri((start + point * width).clip(1e-15, 1 - 1e-15)))
        centre = sum(factor[term, earlier] * draw for earlier, draw in enumerate(draws))
        start, end = (ndtr((ndtri(levels[term]) - centre) / factor[term, term]) for levels in (low, high))
        width = np.maximum(end - start, 0)
        chance = chance * width
    return chance.mean(axis=1)
