"""Ridge regression, with its penalty chosen by leave-one-out error."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.learners.base import BuiltIn, Problem
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import LinearModel

_PENALTIES = np.logspace(-7, 2, 28)


class Ridge(BuiltIn):
    def solve(self, problem: Problem, tunings: Sequence[Any]) -> Fit:
        z, y = problem.scaler.filled(problem.sample.x), problem.y
        rows, columns = z.shape
        values, vectors = np.linalg.eigh(z.T @ z if rows > columns else z @ z.T)
        keep = values > values[-1] * 1e-12
        values, vectors = values[keep], vectors[:, keep]
        basis = z @ (vectors / np.sqrt(values)) if rows > columns else vectors
        along = basis.T @ y
        shrink = values[:, None] / (values[:, None] + _PENALTIES * rows)
        slack = np.maximum(1 - 1 / rows - np.square(basis) @ shrink, 1e-12)
        errors = np.square((y[:, None] - basis @ (shrink * along[:, None])) / slack).mean(axis=0)
        slopes = z.T @ (basis @ (shrink[:, errors.argmin()] * along / values))
        model = LinearModel(problem.scaler, slopes * problem.spread, problem.centre)
        return Fit(model, problem.per_input(np.abs(slopes)))
