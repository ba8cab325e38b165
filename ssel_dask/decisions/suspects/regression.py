"""Robust regressions of many responses at once. Arrays are (responses, rows), with NaN gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats

_ROUNDS = 3
# In deviations. A residual of this size has a quarter of the weight, and counts no larger for the scale.
_LARGE = 3.0
_MEAN_SIZE, _SIZE_VARIANCE = 0.8, 0.57
"""Of a standard normal's absolute value: its mean, and its variance over the squared mean."""
_SPREAD_LEVEL, _SPREAD_SCORE = 0.8, 1.28
"""The median would be 0 among many ties. This level still ignores a fifth of the values."""
# How far a coefficient is thought to lie from its usual value, before any row is seen.
_CENTRE_DOUBT, _SCALE_DOUBT = 0.5, 0.2


def quantile(values: Floats, level: float) -> Floats:
    """(responses, 1). numpy's own loops over the lines where there are gaps."""
    last = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True) - 1, 0)
    return np.take_along_axis(np.sort(values, axis=1), np.rint(level * last).astype(int), axis=1)


def spread(residuals: Floats) -> Floats:
    """(responses, 1): a standard deviation that wild values do not move."""
    return quantile(np.abs(residuals), _SPREAD_LEVEL) / _SPREAD_SCORE


@dataclass(frozen=True)
class Regression:
    """The centre is linear in some predictors, and the logarithm of the scale in some signs of doubt."""

    coefficients: Floats
    slopes: Floats
    least_scale: Floats

    @classmethod
    def of(
        cls,
        y: Floats,
        predictors: Sequence[Floats],
        usual: Sequence[float],
        doubts: Sequence[Floats],
        usual_slopes: Sequence[float],
        least_scale: Floats,
    ) -> "Regression":
        x, signs = _design(y, predictors), _design(y, doubts)
        residuals = y - np.array([0, *usual]) @ x
        start = _starting(quantile(residuals, 0.5), usual)
        size = spread((y - _line(start, x)) / np.exp(np.array([0, *usual_slopes]) @ signs))
        first_slopes = _starting(np.log(np.fmax(size, least_scale)), usual_slopes)
        coefficients, slopes, known = start, first_slopes, ~np.isnan(y)
        for _ in range(_ROUNDS):
            scale = np.maximum(np.exp(_line(slopes, signs)), least_scale)
            weights = (
                known / (scale * (1 + np.nan_to_num((y - _line(coefficients, x)) / scale / _LARGE) ** 2)) ** 2
            )
            coefficients = _ridge(x, y, weights, start, _CENTRE_DOUBT)
            sizes = np.minimum(np.abs(y - _line(coefficients, x)) / scale, _LARGE) / _MEAN_SIZE
            slopes = _ridge(
                signs, np.log(scale) + sizes - 1, known / _SIZE_VARIANCE, first_slopes, _SCALE_DOUBT
            )
        return cls(coefficients, slopes, least_scale)

    def centre(self, predictors: Sequence[Floats]) -> Floats:
        return _line(self.coefficients, _design(predictors[0], predictors))

    def scale(self, like: Floats, doubts: Sequence[Floats]) -> Floats:
        return np.hypot(np.exp(_line(self.slopes, _design(like, doubts))), self.least_scale)


def _design(like: Floats, columns: Sequence[Floats]) -> Floats:
    """(responses, terms, rows), with the constant first."""
    return np.nan_to_num(np.stack([np.ones(like.shape), *columns], axis=1), copy=False)


def _starting(constants: Floats, usual: Sequence[float]) -> Floats:
    return np.hstack([np.nan_to_num(constants), np.tile(usual, (len(constants), 1))])


def _line(coefficients: Floats, design: Floats) -> Floats:
    return (coefficients[:, None] @ design)[:, 0]


def _ridge(design: Floats, y: Floats, weights: Floats, prior: Floats, doubt: float) -> Floats:
    pull = np.append(1e-6, np.full(prior.shape[1] - 1, doubt**-2))
    weighted = design * weights[:, None]
    moments = weighted @ np.nan_to_num(y)[..., None] + (pull * prior)[..., None]
    return np.linalg.solve(weighted @ design.transpose(0, 2, 1) + np.diag(pull), moments)[..., 0]
