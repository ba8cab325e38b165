"""Kernel regression for a caller that knows roughly how much each column should count."""

from collections.abc import Sequence

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners import Sample
from ssel_dask.learners.models import ProcessModel
from ssel_dask.learners.models.similarity import Similarities, Term
from ssel_dask.learners.scaling import Scaler, standardise_labels

_NOISES = np.logspace(-4, 1.5, 23)


def fit_scaled_kernel(sample: Sample, candidates: Sequence[Floats], most_rows: int) -> ProcessModel:
    """Each candidate multiplies the columns' standard scores. The one of highest marginal likelihood wins."""
    rows = np.random.default_rng(sample.seed).permutation(len(sample.y))[:most_rows]
    y, centre, spread = standardise_labels(sample.y)
    scaler = Scaler.of(sample.x)
    stored = scaler.filled(sample.x[rows]).astype(np.float32)
    points = stored.astype(float)
    kernels = [(Term("matern", 1.0, scales[scaler.columns]),) for scales in candidates]
    fits = [_solve(Similarities(terms, points)(points), y[rows]) for terms in kernels]
    best = int(np.argmax([likelihood for likelihood, _ in fits]))
    weights, slopes = fits[best][1] * spread, np.zeros(len(scaler.columns))
    return ProcessModel(
        scaler, (), kernels[best], np.ascontiguousarray(stored.T), weights, slopes, centre, None
    )


def _solve(kernel: Floats, y: Floats) -> tuple[float, Floats]:
    """The best log likelihood over noise levels, and the rows' weights averaged over the plausible ones."""
    values, vectors = np.linalg.eigh(kernel)
    along, inverse = y @ vectors, 1 / (np.maximum(values, 0)[:, None] + _NOISES)
    likelihood = (np.log(inverse).sum(axis=0) - len(y) * np.log(np.square(along) @ inverse + 1e-300)) / 2
    belief = np.exp((likelihood - likelihood.max()) / 2)
    return float(likelihood.max()), vectors @ (inverse @ belief / belief.sum() * along)
