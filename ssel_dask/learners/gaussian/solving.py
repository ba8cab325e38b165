"""The posterior mean for a given covariance: exact on few rows, through a subset of centres on many."""

from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.covariance import Covariance, Rows
from ssel_dask.learners.models.similarity import Similarities
from ssel_dask.learners.spectrum import principal_axes

_CHUNK = 512
_TAIL_DEGREES = 4.0


class Posterior(NamedTuple):
    centres: Floats
    weights: Floats
    slopes: Floats
    intercept: float
    estimates: Floats
    """Of the first training labels. With ``leave_out`` or many rows, each has little help from itself."""


def invert(matrix: Floats) -> Floats:
    """The inverse of a positive definite matrix, which is overwritten."""
    return invert_factor(factored(matrix))


def invert_factor(factor: Floats) -> Floats:
    lower = _lapack("potri", factor, overwrite_c=True)
    inverse = lower.T + lower
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse


def solve_exactly(covariance: Covariance, rows: Rows, robust: bool, leave_out: bool = True) -> Posterior:
    """With ``robust``, rows that the others predict badly get more noise, as under Student's t."""
    matrix = covariance.matrix(rows, covariance.precision(rows))[0]
    factor = factored(matrix.copy() if robust else matrix)
    weights = _solve(factor, rows.y)
    if robust or leave_out:
        root = _lapack("trtri", factor, overwrite_c=True).T
        precision = np.vecdot(root, root)
        estimates = rows.y - weights / precision
    else:
        estimates = rows.y - weights * covariance.noise
    if robust:
        surprise = weights**2 / precision
        excess = np.maximum(surprise / (surprise.mean() + 1e-30) - 1, 0) / (_TAIL_DEGREES + 1)
        matrix.flat[:: len(matrix) + 1] += excess / precision
        weights = _solve(factored(matrix), rows.y)
    slopes = covariance.trend * (weights @ rows.points)
    return Posterior(rows.points, weights, slopes, weights.sum(), estimates)


def solve_through(centres: Floats, covariance: Covariance, rows: Rows) -> Posterior:
    """The Nyström form: every row is fitted, in time and memory linear in the rows."""
    similarities = Similarities(covariance.terms, centres)
    count = len(centres)
    # With more coordinates than centres, the trend too keeps to what the centres span.
    axes = principal_axes(centres)[1] if centres.shape[1] > count else np.eye(centres.shape[1])
    size = count + axes.shape[1] + 1

    def design(points: Floats) -> Floats:
        return np.column_stack([similarities(points), points @ axes, np.ones(len(points))])

    normal, moments = np.zeros((size, size)), np.zeros(size)
    for start in range(0, len(rows.y), _CHUNK):
        block = design(rows.points[start : start + _CHUNK])
        normal += block.T @ block
        moments += rows.y[start : start + _CHUNK] @ block

    penalty = np.diag(np.concatenate([np.zeros(count), np.full(axes.shape[1], 1 / covariance.trend), [1]]))
    penalty[:count, :count] = similarities(centres)
    normal += (covariance.noise + (0 if rows.groups is None else covariance.group)) * penalty
    # Repeated or close centres make the system singular to rounding.
    normal.flat[:: size + 1] *= 1 + 1e-12
    solution = _solve(factored(normal), moments)
    estimates = design(rows.points[: 4 * _CHUNK]) @ solution
    return Posterior(centres, solution[:count], axes @ solution[count:-1], solution[-1], estimates)


def factored(matrix: Floats) -> Floats:
    """Cholesky's lower factor, in the matrix's place."""
    return _lapack("potrf", matrix.T, overwrite_a=True)


def _solve(factor: Floats, right: Floats) -> Floats:
    return _lapack("potrs", factor, right).astype(float)


def _lapack(name: str, matrix: Floats, *others: Floats, **options: bool) -> Floats:
    from scipy.linalg import get_lapack_funcs

    result, failed = get_lapack_funcs(name, (matrix,))(matrix, *others, lower=True, **options)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return result
