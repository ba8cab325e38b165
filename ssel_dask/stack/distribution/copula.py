"""How the responses err together: a Gaussian copula of their normal scores."""

import numpy as np
import scipy
from scipy.special import ndtr, ndtri

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.gaussian import FactorGaussian

_POINTS = 64
_ROWS_AT_ONCE = 1_024
_LEAST_EIGENVALUE = 1e-3


def copula_correlation(
    scores: FactorGaussian, responses: Ints, has_levels: Mask, given: Mask | None
) -> Floats:
    """Of distinct responses, once the ``given`` ones are known.

    A level's score is only the mean of a hidden normal variable over that level. Its variance is its
    reliability, by which the correlations are corrected for attenuation (Spearman 1904).
    """
    covariance = scores.covariance(responses, given)
    reliability = np.where(has_levels, scores.covariance(responses).diagonal().clip(max=1), 1)
    sizes = np.sqrt(covariance.diagonal() * reliability)
    correlation = (covariance / np.outer(sizes, sizes)).clip(-1, 1)
    np.fill_diagonal(correlation, 1)
    spectrum, axes = np.linalg.eigh(correlation)
    correlation = axes * np.maximum(spectrum, _LEAST_EIGENVALUE) @ axes.T
    return correlation / np.sqrt(np.outer(correlation.diagonal(), correlation.diagonal()))


def joint_chance(low: Floats, high: Floats, correlation: Floats) -> Floats:
    """The chance that every term lies between its two probability levels, each of shape (rows, terms).

    It is Genz's (1992) sequential conditioning, on one fixed set of points. SciPy's `multivariate_normal.cdf`
    is the same method, but takes one row at a time and draws random points.
    """
    terms = low.shape[1]
    if terms == 1:
        return np.maximum(high - low, 0)[:, 0]
    points = scipy.stats.qmc.Sobol(terms - 1, scramble=False).random(_POINTS).T + 0.5 / _POINTS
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
