"""A kernel model in which rows are alike by their companions as much as by their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.ensemble.scaled_kernel import fit_scaled_kernel
from ssel_dask.learners.base import BuiltIn, Problem
from ssel_dask.learners.fitted import Fit

MOST_ROWS = 200


@dataclass(frozen=True)
class CompanionKernel(BuiltIn):
    features: int
    """How many of the leading columns are features."""

    def solve(self, problem: Problem, tunings: Sequence[Any]) -> Fit:
        is_companion = problem.scaler.columns >= self.features
        peers = np.where(is_companion, is_companion.sum(), (~is_companion).sum())
        scales = problem.per_input(0.5 / np.sqrt(peers))
        model = fit_scaled_kernel(problem.sample, [scales], MOST_ROWS)
        # Its linear part's standardised coefficients. Permuting every feature would cost more than the fit.
        slopes = model.weights @ model.centres * scales[problem.scaler.columns]
        return Fit(model, problem.per_input(np.abs(slopes)))
