"""Correlated residuals with gaps: their covariance, and what a row's known ones say about the rest."""

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.learners.spectrum import eigh_single

_PRIOR_ROWS = 4
_MOST_FACTORS = 32
MOST_GIVEN = 32
_ROWS_AT_ONCE = 1_000


class Gaussian(Struct, frozen=True):
    """Residuals as shared factors plus noise of their own. The target's residual is the last."""

    loadings: Floats
    noise: Floats

    @classmethod
    def of(cls, residuals: Floats) -> "Gaussian":
        known = ~np.isnan(residuals)
        filled = np.where(known, residuals, 0.0)
        variance = np.maximum(np.vecdot(filled.T, filled.T) / np.maximum(known.sum(axis=0), 1), 1e-12)
        present, scores = known.astype(np.float32), (filled / np.sqrt(variance)).astype(np.float32)
        pairs, sizes = present.T @ present, np.sqrt(np.square(scores).T @ present)
        correlation = scores.T @ scores / np.maximum(sizes * sizes.T, 1e-30)
        correlation *= pairs / (pairs + _PRIOR_ROWS)
        np.fill_diagonal(correlation, 1.0)
        values, vectors = eigh_single(correlation)
        loadings = (vectors * np.sqrt(np.maximum(values, 0)))[:, -_MOST_FACTORS:]
        # Pairs come from different rows and may contradict each other. A negative eigenvalue says how much.
        contradiction = max(-values[0], 0) * 0.3 * min(MOST_GIVEN / len(values), 1) ** 0.5
        given = min(len(values), MOST_GIVEN)
        noise = np.maximum(1 - np.square(loadings).sum(axis=1), 0) + contradiction
        noise += given / (np.median(pairs) + given)
        return cls((loadings * np.sqrt(variance)[:, None]).astype(np.float32), noise * variance)

    def given(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Each row's expected residuals, and the variance of the target's that the known ones explain.

        ``residuals`` lacks the target. Only a row's first known ones are used, so put the strongest first.
        """
        loadings = self.loadings.astype(float)
        covariance = loadings @ loadings.T + np.diag(self.noise)
        known = ~np.isnan(residuals)
        used = known & (known.cumsum(axis=1) <= MOST_GIVEN)
        counts = used.sum(axis=1)
        duals, explained = np.zeros(residuals.shape), np.zeros(len(residuals))
        # Rows with equally many known values make systems of one size, which solve as a batch.
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for rows in np.split(alike, range(_ROWS_AT_ONCE, len(alike), _ROWS_AT_ONCE)):
                columns = np.nonzero(used[rows])[1].reshape(len(rows), count)
                sides = np.stack([residuals[rows[:, None], columns], covariance[columns, -1]], axis=2)
                solved = np.linalg.solve(covariance[columns[:, :, None], columns[:, None, :]], sides)
                duals[rows[:, None], columns] = solved[:, :, 0]
                explained[rows] = (solved[:, :, 1] * sides[:, :, 1]).sum(axis=1)
        expected = duals @ covariance[:-1]
        expected[:, :-1][known] = residuals[known]
        return expected, explained
