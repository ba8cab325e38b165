"""A linear model of companions that cannot learn a fold's mean label from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import LinearModel

_SIGNAL_TO_NOISE = np.logspace(-2.5, 4, 14)


class CompanionRidge(BuiltIn):
    """Slopes come from differences within folds, and apply to companions as they are.

    An out-of-fold companion leans toward the other folds' labels, so its level in a fold betrays that fold's.
    Centring it would hide that too, but would lose the real differences between small or grouped folds.
    """

    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        folds = np.unique(data.sample.folds, return_inverse=True)[1]
        z, y = (
            _within(data.scaler.filled(data.sample.x), folds),
            _within(data.y[:, None], folds)[:, 0],
        )
        # A companion that follows the target is penalised less.
        trust = np.abs(y @ z)
        slopes = np.zeros(len(trust))
        if trust.max() > 1e-9:
            trust /= trust.max()
            slopes = trust * _averaged_ridge(z * trust, y, freedom=len(y) - folds.max() - 1)
        model = LinearModel(data.scaler, slopes * data.spread, data.centre)
        return Fit(model, data.per_input(np.abs(slopes)))


def _within(values: Floats, folds: Ints) -> Floats:
    member = folds == np.arange(folds.max() + 1)[:, None]
    return values - (member @ values / member.sum(axis=1, keepdims=True))[folds]


def _averaged_ridge(z: Floats, y: Floats, freedom: int) -> Floats:
    """Slopes averaged over priors by marginal likelihood: with few labels, choosing one is mostly luck.

    Half of the priors favour the directions that many companions share.
    """
    values, vectors = np.linalg.eigh(z.T @ z)
    real = values > values[-1] * 1e-12
    values, vectors = values[real], vectors[:, real]
    along = y @ z @ vectors / np.sqrt(values)
    signal = np.hstack(
        [np.outer((values / values[-1]) ** power, len(y) * _SIGNAL_TO_NOISE) for power in (1, 2)]
    )
    kept = signal / (1 + signal)
    unexplained = np.maximum(y @ y - np.square(along) @ kept, 1e-12 * (y @ y))
    likelihood = -(freedom * np.log(unexplained) + np.log1p(signal).sum(axis=0)) / 2
    belief = np.exp(likelihood - likelihood.max())
    return vectors @ (kept @ belief / belief.sum() * along / np.sqrt(values))
