"""Correlated residuals with gaps: their covariance, and what a row's known ones say about the rest."""

import numpy as np

from ssel_dask.arrays import Floats

_PRIOR_ROWS = 4
_CELLS_AT_ONCE = 1_000_000


def gappy_covariance(residuals: Floats) -> Floats:
    """Positive definite second moments. A pair seen together on few rows is drawn toward independence."""
    known = ~np.isnan(residuals)
    present, filled = known.astype(float), np.where(known, residuals, 0.0)
    pairs = present.T @ present
    squares = np.square(filled).T @ present
    size = np.sqrt(np.maximum(np.diag(squares) / np.maximum(np.diag(pairs), 1), 1e-12))
    correlation = filled.T @ filled / np.maximum(np.sqrt(squares * squares.T), 1e-300)
    correlation *= pairs / (pairs + _PRIOR_ROWS)
    np.fill_diagonal(correlation, 1.0)
    values, vectors = np.linalg.eigh(correlation)
    # Pairs come from different rows and may contradict each other. A negative eigenvalue says by how much.
    noise = max(-values[0], 0) / 2 + 0.5 * len(size) / (np.median(pairs) + len(size))
    correlation = (vectors * np.maximum(values, 0)) @ vectors.T + noise * np.eye(len(size))
    return correlation * np.outer(size, size)


def condition(covariance: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """Each row's expected residuals given its known ones, and the variance that they explain of the target's.

    The target is the last column of ``covariance`` and of the result, and is not in ``residuals``.
    """
    known = ~np.isnan(residuals)
    counts = known.sum(axis=1)
    duals = np.zeros((2, *residuals.shape))
    # Rows with equally many known values make systems of one size, which solve as a batch.
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        step = max(_CELLS_AT_ONCE // count**2, 1)
        for rows in np.split(alike, range(step, len(alike), step)):
            columns = np.nonzero(known[rows])[1].reshape(len(rows), count)
            sides = np.stack([residuals[rows[:, None], columns], covariance[columns, -1]], axis=2)
            solved = np.linalg.solve(covariance[columns[:, :, None], columns[:, None, :]], sides)
            duals[:, rows[:, None], columns] = solved.transpose(2, 0, 1)
    expected = duals[0] @ covariance[:-1]
    expected[:, :-1][known] = residuals[known]
    return expected, duals[1] @ covariance[:-1, -1]
