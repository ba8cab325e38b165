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

_MOST_ROWS = 500
_NOISES = np.logspace(-4, 1.5, 23)


@dataclass(frozen=True)
class ScaledKernel(BuiltIn):
    candidates: Sequence[Floats]
    """Each multiplies the columns' standard scores. The one of highest marginal likelihood wins."""

    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        sample, scaler = data.sample, data.scaler
        rows = np.random.default_rng(sample.seed).permutation(len(sample.y))[:_MOST_ROWS]
        stored = scaler.filled(sample.x[rows]).astype(np.float32)
        points = stored.astype(float)
        kernels = [(Term("matern", 1.0, scales[scaler.columns]),) for scales in self.candidates]
        fits = [_solve(Similarities(terms, points)(points), data.y[rows]) for terms in kernels]
        best = int(np.argmax([likelihood for likelihood, _ in fits]))
        weights, slopes = fits[best][1] * data.spread, np.zeros(len(scaler.columns))
        centres = np.ascontiguousarray(stored.T)
        return Fit(ProcessModel(scaler, (), kernels[best], centres, weights, slopes, data.centre, None))


def _solve(kernel: Floats, y: Floats) -> tuple[float, Floats]:
    """The best log likelihood over noise levels, and the rows' weights averaged over the plausible ones."""
    values, vectors = np.linalg.eigh(kernel)
    along, inverse = y @ vectors, 1 / (np.maximum(values, 0)[:, None] + _NOISES)
    likelihood = (np.log(inverse).sum(axis=0) - len(y) * np.log(np.square(along) @ inverse + 1e-300)) / 2
    belief = np.exp((likelihood - likelihood.max()) / 2)
    return float(likelihood.max()), vectors @ (inverse @ belief / belief.sum() * along)
