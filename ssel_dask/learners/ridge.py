"""Weighted ridge regression, averaged over penalties by their leave-one-out error."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import LinearModel
from ssel_dask.learners.spectrum import principal_axes

_PENALTIES = np.logspace(-9, 2, 34)
_SCORED_ROWS = 5_000


def ridge_slopes(z: Floats, y: Floats, leverage: Floats, axes: tuple[Floats, Floats] | None = None) -> Floats:
    """Of centred labels on centred columns, whose `principal_axes` may be known.

    ``leverage`` is each row's share in the mean that it was centred on.
    """
    values, vectors = axes or principal_axes(z)
    inverse = 1 / (values[:, None] + _PENALTIES * len(y))
    paths = inverse * (y @ z @ vectors)[:, None]
    scored = evenly_spaced(np.arange(len(y)), _SCORED_ROWS)
    scores = z[scored] @ vectors
    slack = np.maximum(1 - leverage[scored, None] - np.square(scores) @ inverse, 1e-12)
    errors = np.square((y[scored, None] - scores @ paths) / slack).mean(axis=0) + 1e-30
    # The best single penalty is a noisy choice on few rows, so each counts by its likelihood.
    belief = (errors.min() / errors) ** (len(scores) / 2)
    return vectors @ (paths @ (belief / belief.sum()))


def leverages(sets: Ints, weights: Floats | None) -> Floats:
    """Each row's share in the mean of its set. A row alone in its set is centred to 0, and has no say."""
    weights = np.ones(len(sets)) if weights is None else weights
    codes = np.unique(sets, return_inverse=True)[1]
    return np.where(np.bincount(codes)[codes] > 1, weights / np.bincount(codes, weights)[codes], 0)


class Ridge(BuiltIn):
    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        z, means, axes = data.scores, np.zeros(len(data.scaler.columns)), None
        if data.weights is None:
            axes = data.sample.once("principal axes", lambda: principal_axes(z), bulky=True)
        else:
            means = np.average(z, axis=0, weights=data.weights)
            z = data.rooted(z - means)
        slopes = ridge_slopes(z, data.rooted(data.y), leverages(np.zeros(len(z)), data.weights), axes)
        model = LinearModel(
            data.scaler, slopes * data.spread, float(data.centre - means @ slopes * data.spread)
        )
        return Fit(model, data.per_input(np.abs(slopes)))
