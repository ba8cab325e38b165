"""Kernel regression for a caller that knows roughly how much each column should count."""

from collections.abc import Sequence

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners import Sample
from ssel_dask.learners.models import KernelModel
from ssel_dask.learners.models.kernel import matern
from ssel_dask.learners.scaling import Scaler, standardise_labels

_NOISES = np.logspace(-4, 1.5, 23)


def fit_scaled_kernel(sample: Sample, candidates: Sequence[Floats], most_rows: int) -> KernelModel:
    """Each candidate multiplies the columns' standard scores. The one of highest marginal likelihood wins."""
    rows = np.random.default_rng(sample.seed).permutation(len(sample.y))[:most_rows]
    y, centre, spread = standardise_labels(sample.y)
    scaler = Scaler.of(sample.x)
    fits = []
    for scales in candidates:
        scale = scales[scaler.columns]
        read = scale > 0
        scaled = Scaler(scaler.columns[read], scaler.centre[read], scaler.spread[read] / scale[read])
        centres = scaled.filled(sample.x[rows]).astype(np.float32).astype(float)
        values, vectors = np.linalg.eigh(matern(centres, centres))
        along, inverse = vectors.T @ y[rows], 1 / (np.maximum(values, 0)[:, None] + _NOISES)
        likelihood = (
            np.log(inverse).sum(axis=0) - len(rows) * np.log(np.square(along) @ inverse + 1e-300)
        ) / 2
        belief = np.exp((likelihood - likelihood.max()) / 2)
        weights = vectors @ (inverse @ belief / belief.sum() * along)
        fits.append((likelihood.max(), KernelModel(scaled, 1.0, centres, weights * spread, centre)))
    return max(fits, key=lambda fit: fit[0])[1]
