"""Kernel ridge regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.learners.base import BuiltIn, Problem
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models.kernel import KernelModel, matern

_PENALTIES = np.logspace(-5, 2, 15)


class KernelRidge(BuiltIn):
    def solve(self, problem: Problem, tunings: Sequence[Any]) -> Fit:
        rows = np.random.default_rng(problem.sample.seed).permutation(len(problem.y))[:600]
        scale = len(problem.scaler.columns) ** -0.5
        z, y = problem.scaler.filled(problem.sample.x[rows]) * scale, problem.y[rows]
        values, vectors = np.linalg.eigh(matern(z, z))
        inverse = 1 / (values[:, None] + _PENALTIES)
        weights = vectors @ (inverse * (vectors.T @ y)[:, None])
        best = np.square(weights / (np.square(vectors) @ inverse)).mean(axis=0).argmin()
        return Fit(KernelModel(problem.scaler, scale, z, weights[:, best] * problem.spread, problem.centre))
