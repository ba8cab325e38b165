"""A linear model of companions that cannot learn a fold's mean label from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import LinearModel
from ssel_dask.learners.scaling import centre_within
from ssel_dask.learners.spectrum import principal_axes

_SIGNAL_TO_NOISE = np.logspace(-2.5, 4, 14)


class CompanionRidge(BuiltIn):
    """Slopes come from differences within folds, and apply to companions as they are.

    An out-of-fold companion leans toward the other folds' labels, so its level in a fold betrays that fold's.
    Centring it would hide that too, but would lose the real differences between small or grouped folds.
    """

    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        folds = data.sample.folds
        z, y = centre_within(data.scaler.filled(data.sample.x), folds), centre_within(data.y, folds)
        # A companion that follows the target is penalised less.
        trust = np.abs(y @ z)
        slopes = np.zeros(len(trust))
        if trust.max() > 1e-9:
            trust /= trust.max()
            slopes = trust * _averaged_ridge(z * trust, y, freedom=len(y) - len(np.unique(folds)))
        model = LinearModel(data.scaler, slopes * data.spread, data.centre)
        return Fit(model, data.per_input(np.abs(slopes)))


def _averaged_ridge(z: Floats, y: Floats, freedom: int) -> Floats:
    """Slopes averaged over priors by marginal likelihood: with few labels, choosing one is mostly luck.

    Half of the priors favour the directions that many companions share.
    """
    values, vectors = principal_axes(z)
    along = y @ z @ vectors / np.sqrt(values)
    signal = np.hstack(
        [np.outer((values / values[0]) ** power, len(y) * _SIGNAL_TO_NOISE) for power in (1, 2)]
    )
    kept = signal / (1 + signal)
    unexplained = np.maximum(y @ y - np.square(along) @ kept, 1e-12 * (y @ y))
    likelihood = -(freedom * np.log(unexplained) + np.log1p(signal).sum(axis=0)) / 2
    belief = np.exp(likelihood - likelihood.max())
    return vectors @ (kept @ belief / belief.sum() * along / np.sqrt(values))
