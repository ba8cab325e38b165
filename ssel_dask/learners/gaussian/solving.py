"""The posterior mean for a given covariance: exact on few rows, through inducing points on many."""

from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.covariance import Covariance, TrainingPoints
from ssel_dask.learners.models.kernels import between, gram
from ssel_dask.learners.models.points import Points
from ssel_dask.learners.spectrum import principal_axes

_CHUNK = 512
_TAIL_DEGREES = 4.0


class Posterior(NamedTuple):
    centres: Points
    weights: Floats
    slopes: Floats
    intercept: float
    estimates: Floats
    """Of the first training labels. With ``leave_out`` or many rows, each has little help from itself."""


def invert(matrix: Floats) -> Floats:
    """The inverse of a positive definite matrix, which is overwritten."""
    lower = _lapack("potri", factored(matrix), overwrite_c=True)
    inverse = lower.T + lower
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse


def solve_exactly(
    covariance: Covariance, rows: TrainingPoints, robust: bool, leave_out: bool = True
) -> Posterior:
    """With ``robust``, rows that the others predict badly get more noise, as under Student's t."""
    matrix = gram(covariance.kernel, rows.pairs, covariance.precision(rows))
    covariance.add_effects(matrix, rows)
    factor = factored(matrix.copy() if robust else matrix)
    weights = solved(factor, rows.y)
    if robust or leave_out:
        root = _lapack("trtri", factor, overwrite_c=True).T
        precision = np.vecdot(root, root)
        estimates = rows.y - weights / precision
    else:
        estimates = rows.y - weights * covariance.noises(rows)
    if robust:
        surprise = weights**2 / precision
        excess = np.maximum(surprise / (surprise.mean() + 1e-30) - 1, 0) / (_TAIL_DEGREES + 1)
        matrix.flat[:: len(matrix) + 1] += excess / precision
        weights = solved(factored(matrix), rows.y)
    slopes = covariance.trend.amplitude / (covariance.width or 1) * (weights @ rows.points.coordinates)
    return Posterior(rows.points, weights, slopes, weights.sum(), estimates)


def solve_through(centres: Points, covariance: Covariance, rows: TrainingPoints) -> Posterior:
    """The subset of regressors (Nyström): every row is fitted, in time and memory linear in the rows."""
    count, width = len(centres), centres.width
    # With more coordinates than centres, the trend too keeps to what the centres span.
    axes = principal_axes(centres.coordinates)[1] if width > count else np.eye(width)
    size = count + axes.shape[1] + 1

    def design(points: Points) -> Floats:
        covariances = between(covariance.signal, points, centres)
        return np.column_stack([covariances, points.coordinates @ axes, np.ones(len(points))])

    precisions = (covariance.noises(rows) + (0 if rows.groups is None else covariance.group)) ** -0.5
    normal, moments = np.zeros((size, size)), np.zeros(size)
    for start in range(0, len(rows.y), _CHUNK):
        some = slice(start, start + _CHUNK)
        block = design(rows.points[some]) * precisions[some, None]
        normal += block.T @ block
        moments += (rows.y[some] * precisions[some]) @ block

    penalties = np.append(np.full(axes.shape[1], width / covariance.trend.amplitude), 1)
    normal[:count, :count] += between(covariance.signal, centres, centres)
    normal[count:, count:] += np.diag(penalties)
    # Repeated or close centres make the system singular to rounding.
    normal.flat[:: size + 1] *= 1 + 1e-12
    solution = solved(factored(normal), moments)
    estimates = design(rows.points[: 4 * _CHUNK]) @ solution
    return Posterior(centres, solution[:count], axes @ solution[count:-1], solution[-1], estimates)


def factored(matrix: Floats) -> Floats:
    """Cholesky's lower factor, in the place of the matrix, whose upper triangle is read."""
    return _lapack("potrf", matrix.T, overwrite_a=True)


def solved(factor: Floats, right: Floats) -> Floats:
    return _lapack("potrs", factor, right).astype(float)


def divided(factor: Floats, right: Floats, transposed: bool = False) -> Floats:
    """The inverse of a lower factor, or of its transpose, times ``right``."""
    return _lapack("trtrs", factor, right, trans=transposed)


def _lapack(name: str, matrix: Floats, *others: Floats, **options: bool) -> Floats:
    from scipy.linalg import get_lapack_funcs

    result, failed = get_lapack_funcs(name, (matrix,))(matrix, *others, lower=True, **options)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return result
