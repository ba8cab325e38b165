"""The one factor Gaussian: how the responses' residuals go together, and what some say about the rest."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from scipy.linalg import eigh

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.correlation import Gappy, correlation_with_gaps, filled

MOST_GIVEN = 32
"""A row is conditioned on its first this many known columns, so put the most telling ones first."""

_MOST_FACTORS = 32
_MOST_ANCHORS = 512
_PRIOR_ROWS = 4
_ROWS_AT_ONCE = 1_000


class FactorGaussian(Struct, frozen=True):
    """Mean 0, and covariance ``loadings @ loadings.T + diag(noise)``."""

    loadings: Floats
    """(columns, factors)."""
    noise: Floats

    @classmethod
    def fit(cls, residuals: Gappy) -> "FactorGaussian":
        """Principal factors of the pairwise correlations, which are shrunk toward their mean.

        The factors come from the best measured columns, and the others are projected on them (the Nyström
        extension), so time is linear in the columns.
        """
        values, known = filled(residuals)
        counts = known.sum(axis=0)
        variance = np.maximum((values * values).sum(axis=0) / np.maximum(counts, 1), 1e-12)
        anchors = np.sort(np.argsort(-counts, kind="stable")[:_MOST_ANCHORS])
        own = anchors, np.arange(len(anchors))
        others = residuals if len(anchors) == len(counts) else residuals[:, anchors]
        correlation, pairs = correlation_with_gaps(residuals, others, centred=False)
        given = min(len(anchors), MOST_GIVEN)
        ridge = given / (np.median(pairs) + given)
        pairs[own] = 0
        belief = pairs / (pairs + _PRIOR_ROWS)
        usual = max((belief * correlation).sum() / (belief.sum() + _PRIOR_ROWS), 0)
        correlation = belief * correlation + (1 - belief) * usual
        correlation[own] = 1
        spectrum, axes = eigh(correlation[anchors].astype(np.float32), driver="evd", check_finite=False)
        leading = np.flatnonzero(spectrum > 1e-4)[-_MOST_FACTORS:]
        loadings = correlation @ (axes[:, leading] / np.sqrt(spectrum[leading]))
        # Pairs come from different rows and may contradict each other. A negative eigenvalue says how much.
        contradiction = max(-spectrum[0], 0) * 0.3 * (given / len(anchors)) ** 0.5
        noise = np.maximum(1 - np.square(loadings).sum(axis=1), 0) + contradiction + ridge
        return cls((loadings * np.sqrt(variance)[:, None]).astype(np.float32), noise * variance)

    def covariance(self, columns: Sequence[int] | Ints, given: Mask | None = None) -> Floats:
        """Of these columns, which may repeat, once the ``given`` ones are known."""
        chosen = np.asarray(columns, int)
        loadings = self.loadings[chosen].astype(float)
        precision = np.eye(loadings.shape[1])
        if given is not None:
            whitened = self.loadings[given] / np.sqrt(self.noise[given])[:, None]
            precision = precision + whitened.T @ whitened
        shared = loadings @ np.linalg.solve(precision, loadings.T)
        return shared + (chosen[:, None] == chosen) * self.noise[chosen]

    def condition(self, residuals: Floats, target: int = -1) -> tuple[Floats, Floats]:
        """Each row with its gaps at their expected values, and the variance of ``target`` it explains."""
        loadings, known = self.loadings.astype(float), ~np.isnan(residuals)
        with_target = loadings @ loadings[target]
        duals, explained = np.zeros(residuals.shape), np.zeros(len(residuals))
        for rows, columns, covariance in self._known_covariances(known):
            sides = np.stack([residuals[rows, columns], with_target[columns]], axis=2)
            solved = np.linalg.solve(covariance, sides)
            duals[rows, columns] = solved[:, :, 0]
            explained[rows[:, 0]] = (solved[:, :, 1] * sides[:, :, 1]).sum(axis=1)
        return np.where(known, residuals, duals @ loadings @ loadings.T), explained

    def leave_one_out(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Each cell's mean and variance, given the other known cells of its row.

        One posterior of the factors serves the whole row, as leverages do in regression.
        """
        loadings, factors = self.loadings.astype(float), self.loadings.shape[1]
        outer = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), factors**2)
        mean, variance = np.empty((2, *residuals.shape))
        for start in range(0, len(residuals), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            values, known = filled(residuals[rows])
            precision = np.eye(factors) + (known / self.noise @ outer).reshape(len(known), factors, factors)
            posterior = np.linalg.inv(precision)
            fitted = np.einsum("ijk,ik->ij", posterior, values / self.noise @ loadings) @ loadings.T
            uncertainty = posterior.reshape(len(known), factors**2) @ outer.T
            leverage = known * uncertainty / self.noise
            mean[rows] = (fitted - leverage * values) / (1 - leverage)
            variance[rows] = self.noise + uncertainty / (1 - leverage)
        return mean, variance

    def _known_covariances(self, known: Mask) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Rows with equally many known columns make systems of one size, which solve as a batch."""
        used = known & (known.cumsum(axis=1) <= MOST_GIVEN)
        present, counts = np.flatnonzero(used.any(axis=0)), used.sum(axis=1)
        covariance, used = self.covariance(present), used[:, present]
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for rows in np.split(alike, range(_ROWS_AT_ONCE, len(alike), _ROWS_AT_ONCE)):
                own = np.nonzero(used[rows])[1].reshape(len(rows), count)
                yield rows[:, None], present[own], covariance[own[:, :, None], own[:, None, :]]
