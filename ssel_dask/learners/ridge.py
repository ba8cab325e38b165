"""Ridge regression, averaged over penalties by their leave-one-out error."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import LinearModel
from ssel_dask.learners.spectrum import principal_axes

_PENALTIES = np.logspace(-9, 2, 34)
_SCORED_ROWS = 5_000


class Ridge(BuiltIn):
    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        z, y = data.scores, data.y
        values, axes = data.sample.once("principal axes", lambda: principal_axes(z), bulky=True)
        inverse = 1 / (values[:, None] + _PENALTIES * len(y))
        paths = inverse * (y @ z @ axes)[:, None]

        scored = slice(None, None, -(-len(y) // _SCORED_ROWS))
        scores = z[scored] @ axes
        slack = np.maximum(1 - 1 / len(y) - np.square(scores) @ inverse, 1e-12)
        errors = np.square((y[scored, None] - scores @ paths) / slack).mean(axis=0) + 1e-30
        # The best single penalty is a noisy choice on few rows, so each counts by its likelihood.
        belief = (errors.min() / errors) ** (len(scores) / 2)
        slopes = axes @ (paths @ (belief / belief.sum()))
        model = LinearModel(data.scaler, slopes * data.spread, data.centre)
        return Fit(model, data.per_input(np.abs(slopes)))
