"""What a row's other values say about each one, under a factor model of their scores."""

from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.distribution import Dependence, fit_dependence

FOLDS = 4
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Others:
    """A training row is read by a model that never saw it, or a bad value would explain itself."""

    by_fold: list[Dependence]

    @classmethod
    def of(cls, scores: Floats, folds: Ints) -> "Others":
        """``scores`` are (responses, rows), with NaN for gaps and for values that are set aside."""
        return cls([fit_dependence(scores[:, folds != fold]) for fold in range(FOLDS)])

    def given(self, scores: Floats, folds: Ints) -> tuple[Floats, Floats]:
        """Each cell's mean and variance, given the rest of its row."""
        found = np.empty((2, *scores.shape))
        for fold, dependence in enumerate(self.by_fold):
            rows = np.flatnonzero(folds == fold)
            step = _CELLS_AT_ONCE // max(dependence.loadings.shape[1] ** 2, len(scores))
            for part in np.split(rows, range(step, len(rows), step)):
                found[:, :, part] = _left_out(dependence, scores[:, part])
        return found[0], found[1]

    def distances(self, scores: Floats) -> Floats:
        """The squared Mahalanobis distance of each of some rows that have the same gaps."""
        known = ~np.isnan(scores[:, 0])
        noise = np.sqrt(self.by_fold[0].noise[known, None])
        loadings, whitened = self.by_fold[0].loadings[known] / noise, scores[known] / noise
        told = loadings.T @ whitened
        explained = told * np.linalg.solve(np.eye(len(told)) + loadings.T @ loadings, told)
        return np.square(whitened).sum(axis=0) - explained.sum(axis=0)


def _left_out(dependence: Dependence, scores: Floats) -> tuple[Floats, Floats]:
    """One solve for a row gives all its cells' leave-one-out values, as leverages do in regression."""
    loadings, noise = dependence.loadings, dependence.noise[:, None]
    known, filled, factors = ~np.isnan(scores), np.nan_to_num(scores), loadings.shape[1]
    outer = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), factors**2)
    rows = scores.shape[1]
    covariance = np.linalg.inv(np.eye(factors) + ((known / noise).T @ outer).reshape(rows, factors, factors))
    fitted = loadings @ (covariance @ ((filled / noise).T @ loadings)[..., None])[..., 0].T
    doubt = outer @ covariance.reshape(rows, factors**2).T
    leverage = known * doubt / noise
    return (fitted - leverage * filled) / (1 - leverage), noise + doubt / (1 - leverage)
