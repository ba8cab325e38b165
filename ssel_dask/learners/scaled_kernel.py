"""Kernel regression for a caller that knows roughly how much each column should count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import ProcessModel
from ssel_dask.learners.models.similarity import Similarities, Term

_MOST_ROWS, _TUNING_ROWS = 600, 150
_NOISES = np.logspace(-4, 1.5, 23)


@dataclass(frozen=True)
class ScaledKernel(BuiltIn):
    candidates: Sequence[Floats]
    """Each multiplies the columns' standard scores. The one of highest marginal likelihood wins."""

    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        from scipy.linalg import solve

        sample, scaler = data.sample, data.scaler
        rows = np.random.default_rng(sample.seed).permutation(len(sample.y))[:_MOST_ROWS]
        stored = scaler.filled(sample.x[rows]).astype(np.float32)
        points = stored.astype(float)
        kernels = [(Term("matern", 1.0, scales[scaler.columns]),) for scales in self.candidates]
        # Tuning needs an eigendecomposition, which on all rows takes ten times as long as the solve.
        few = slice(_TUNING_ROWS)
        fits = [_tune(Similarities(terms, points[few])(points[few]), data.y[rows[few]]) for terms in kernels]
        best = int(np.argmax([likelihood for likelihood, _ in fits]))
        covariance = Similarities(kernels[best], points)(points) + fits[best][1] * np.eye(len(rows))
        weights = (
            solve(covariance, data.y[rows], assume_a="pos", overwrite_a=True, check_finite=False)
            * data.spread
        )
        slopes = np.zeros(len(scaler.columns))
        centres = np.ascontiguousarray(stored.T)
        return Fit(ProcessModel(scaler, (), kernels[best], centres, weights, slopes, data.centre, None))


def _tune(kernel: Floats, y: Floats) -> tuple[float, float]:
    """The best log likelihood over noise levels, and the average of the plausible ones."""
    values, vectors = np.linalg.eigh(kernel)
    inverse = 1 / (np.maximum(values, 0)[:, None] + _NOISES)
    likelihood = (
        np.log(inverse).sum(axis=0) - len(y) * np.log(np.square(y @ vectors) @ inverse + 1e-300)
    ) / 2
    belief = np.exp((likelihood - likelihood.max()) / 2)
    return float(likelihood.max()), float(np.exp(np.log(_NOISES) @ belief / belief.sum()))
