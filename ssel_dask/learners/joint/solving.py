"""The weights of the measured cells, by conjugate gradients.

Two cells of one response have the exact covariance. Cells of two responses covary as the responses'
correlation times the kernel's projection on the inducing points. That is the partially independent training
conditional (Álvarez and Lawrence 2011), and it is exact when every row is an inducing point.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.gaussian.covariance import Covariance, TrainingPoints
from ssel_dask.learners.gaussian.solving import divided, factored
from ssel_dask.learners.joint.sample import Pattern, cells_of
from ssel_dask.learners.models.kernels import between, gram
from ssel_dask.learners.models.points import Pairs, Points

_TOLERANCE, _MOST_STEPS = 5e-3, 60
# As a share of the noise. It keeps the weights of close inducing points from growing until they cancel.
_JITTER = 0.01
# With more of the table measured, dense products are quicker than sparse ones.
DENSE = 0.05
_ROWS_AT_ONCE, _WHOLE_ROWS = 1_000, 3_000


def solve(
    covariance: Covariance,
    points: Points,
    groups: Ints | None,
    inducing: int,
    patterns: list[Pattern],
    correlations: Floats,
) -> tuple[csr_array, Floats]:
    """Each response's weights on its own rows, as (responses, points), and on the first ``inducing`` points.

    ``correlations`` are those between responses, with 0 on the diagonal.
    """
    factors = _factors(covariance, points, groups, patterns)
    dtype = np.result_type(*{factor.dtype for factor in factors})
    root, projections = _projected(covariance, points, inducing, dtype)
    rows, responses = cells_of(patterns)
    ends, shape = np.cumsum([pattern.scores.size for pattern in patterns]), (len(correlations), len(points))
    is_dense, correlations = len(rows) > DENSE * shape[0] * shape[1], correlations.astype(dtype)

    def by_factors(cells: Floats, transposed: bool) -> Floats:
        """Divided by each response's own Cholesky factor, which is the preconditioner."""
        parts = zip(factors, np.split(cells, ends[:-1]), strict=True)
        return np.concatenate([divided(f, part.reshape(len(f), -1), transposed) for f, part in parts], None)

    def borrowed(weights: Floats) -> Floats:
        """(responses, inducing points): what the other responses' cells say of each."""
        table = csr_array((weights, (responses, rows)), shape, dtype=dtype)
        return correlations @ ((table.toarray() if is_dense else table) @ projections)

    def times(cells: Floats) -> Floats:
        others = borrowed(by_factors(cells, True))
        if is_dense:
            at_cells = (others @ projections.T)[responses, rows]
        else:
            at_cells = np.concatenate(
                [projections[each.rows] @ others[each.responses].T for each in patterns], None
            )
        return cells + by_factors(at_cells, False)

    scores = by_factors(np.concatenate([pattern.scores for pattern in patterns], None), False).astype(float)
    system = LinearOperator((len(rows), len(rows)), times, dtype=float)
    weights = by_factors(cg(system, scores, rtol=_TOLERANCE, maxiter=_MOST_STEPS)[0], True)
    shared = divided(root, borrowed(weights).T, transposed=True)
    return csr_array((weights, (responses, rows)), shape, dtype=dtype), shared


def rows_of(
    pattern: Pattern, points: Points, groups: Ints | None, some: Ints | slice = slice(None)
) -> TrainingPoints:
    rows, weights = pattern.rows[some], None if pattern.weights is None else pattern.weights[some]
    return TrainingPoints(
        Pairs(points[rows]), pattern.scores[some], None if groups is None else groups[rows], weights
    )


def _factors(
    covariance: Covariance, points: Points, groups: Ints | None, patterns: list[Pattern]
) -> list[Floats]:
    """Where the responses overlap much, the kernel is computed once for all of them."""
    overlap = (
        len(points) ** 2 < sum(len(pattern.rows) ** 2 for pattern in patterns) and len(points) <= _WHOLE_ROWS
    )
    whole, factors = gram(covariance.kernel, Pairs(points), np.float64) if overlap else None, []
    for pattern in patterns:
        rows = rows_of(pattern, points, groups)
        dtype = covariance.precision(rows)
        if whole is None:
            matrix = gram(covariance.kernel, rows.pairs, dtype)
        else:
            matrix = whole[pattern.rows].take(pattern.rows, axis=1).astype(dtype, copy=False)
        covariance.add_effects(matrix, rows)
        factors.append(factored(matrix))
    return factors


def _projected(
    covariance: Covariance, points: Points, inducing: int, dtype: np.dtype
) -> tuple[Floats, Floats]:
    """The Cholesky factor of the inducing points' covariance, and Nyström's feature map of every point."""
    kernel, centres = covariance.kernel, points[:inducing]
    among = between(kernel, centres, centres)
    among.flat[:: inducing + 1] += _JITTER * covariance.noise + 1e-7 * among.diagonal()
    root, projections = factored(among), np.empty((len(points), inducing), dtype)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        block = between(kernel, points[some], centres).T
        projections[some] = divided(root, block).T
    return root, projections
