"""A linear model of companions that cannot learn a fold's mean label from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import LinearModel
from ssel_dask.learners.ridge import leverages, ridge_slopes
from ssel_dask.learners.scaling import centre_within


class CompanionRidge(BuiltIn):
    """Slopes come from differences within folds, and apply to companions as they are.

    An out-of-fold companion leans toward the other folds' labels, so its level in a fold betrays that fold's.
    Centring it would hide that too, but would lose the real differences between small or grouped folds.
    """

    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        folds, weights = data.sample.folds, data.weights
        z, y = (data.rooted(centre_within(each, folds, weights)) for each in (data.scores, data.y))
        # A companion that follows the target is penalised less.
        trust = np.abs(y @ z)
        slopes = np.zeros(len(trust))
        if trust.max() > 1e-9:
            trust /= trust.max()
            slopes = trust * ridge_slopes(z * trust, y, leverages(folds, weights))
        model = LinearModel(data.scaler, slopes * data.spread, data.centre)
        return Fit(model, data.per_input(np.abs(slopes)))
