"""The posterior mean for a given covariance: exact on few rows, through a subset of centres on many."""

from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.covariance import Covariance, Rows
from ssel_dask.learners.models.similarity import Similarities

_CHUNK = 512
_TAIL_DEGREES = 4.0


class Posterior(NamedTuple):
    centres: Floats
    weights: Floats
    slopes: Floats
    intercept: float
    estimates: Floats
    """Of the training labels, each with little or no help from itself."""


def invert(matrix: Floats) -> Floats:
    """The inverse of a positive definite matrix, which is overwritten."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower.T + lower
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse


def solve_exactly(covariance: Covariance, rows: Rows, robust: bool) -> Posterior:
    """With ``robust``, rows that the others predict badly get more noise, as under Student's t."""
    matrix = covariance.matrix(rows)[0]
    inverse = invert(matrix.copy())
    weights, precision = inverse @ rows.y, inverse.diagonal()
    estimates = rows.y - weights / precision
    if robust:
        surprise = weights**2 / precision
        excess = np.maximum(surprise / (surprise.mean() + 1e-30) - 1, 0) / (_TAIL_DEGREES + 1)
        matrix.flat[:: len(matrix) + 1] += excess / precision
        weights = _solve(matrix, rows.y)
    return Posterior(
        rows.points, weights, covariance.trend * (weights @ rows.points), weights.sum(), estimates
    )


def solve_through(centres: Floats, covariance: Covariance, rows: Rows) -> Posterior:
    """The Nyström form: every row is fitted, in time and memory linear in the rows."""
    similarities = Similarities(covariance.terms, centres)
    count, size = len(centres), sum(centres.shape) + 1

    def design(points: Floats) -> Floats:
        return np.column_stack([similarities(points), points, np.ones(len(points))])

    normal, moments = np.zeros((size, size)), np.zeros(size)
    for start in range(0, len(rows.y), _CHUNK):
        block = design(rows.points[start : start + _CHUNK])
        normal += block.T @ block
        moments += rows.y[start : start + _CHUNK] @ block

    penalty = np.diag(np.concatenate([np.zeros(count), np.full(centres.shape[1], 1 / covariance.trend), [1]]))
    penalty[:count, :count] = similarities(centres)
    normal += (covariance.noise + (0 if rows.groups is None else covariance.group)) * penalty
    # Repeated or close centres make the system singular to rounding.
    normal.flat[:: size + 1] *= 1 + 1e-12
    solution = _solve(normal, moments)
    estimates = design(rows.points[: 4 * _CHUNK]) @ solution
    return Posterior(centres, solution[:count], solution[count:-1], solution[-1], estimates)


def _solve(matrix: Floats, right: Floats) -> Floats:
    from scipy.linalg import cho_factor, cho_solve

    return cho_solve(cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False), right)
