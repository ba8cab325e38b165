"""Fit the views that give a Gaussian process its coordinates."""

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.models.views import Logged, Ranked, Rescaled, Rotated
from ssel_dask.learners.spectrum import principal_axes

_KNOTS = 33
_COMPONENTS = 30
# Widths to try, in multiples of the distance from a column's minimum to its median.
_LOG_WIDTHS = (10.0, 3.0, 1.0, 0.3, 0.1)
_STRAIGHT = 1e4
_MILD_SKEW = 0.5


def ranked(z: Floats) -> Ranked:
    positions = np.linspace(0, len(z) - 1, min(_KNOTS, len(z))).round().astype(int)
    ordered = np.sort(z.T, axis=1)
    knots = ordered[:, positions]
    # Tied values share their middle rank.
    ranks = [
        column.searchsorted(at, "left") + column.searchsorted(at, "right")
        for column, at in zip(ordered, knots, strict=True)
    ]
    # Uniform ranks get the variance of the scores that they join.
    return Ranked(knots, np.array(ranks) * (np.sqrt(12) / (2 * len(z))))


def logged(z: Floats, sharpest: float = 0.1) -> Logged:
    """For each column with a long right tail, the logarithm that leaves it most symmetric."""
    origin = z.min(axis=0)
    typical = np.maximum(np.median(z, axis=0) - origin, 0.1)
    width, least = np.full(len(origin), _STRAIGHT), _skew(z) - _MILD_SKEW
    for multiple in _LOG_WIDTHS:
        if multiple >= sharpest:
            skew = np.abs(_skew(Logged(origin, multiple * typical).apply(z)))
            better = skew < least
            width[better], least[better] = multiple * typical[better], skew[better]
    return Logged(origin, width)


def rescaled(z: Floats) -> Rescaled:
    """Unit variance, except for two-valued columns: a rare flag must not put its rows far from all others."""
    low, high = z.min(axis=0), z.max(axis=0)
    is_flag = ((z == low) | (z == high)).all(axis=0)
    spread = np.where(is_flag, (high - low) / 2, z.std(axis=0))
    return Rescaled(z.mean(axis=0), np.where(high > low, spread, 1.0))


def rotated(z: Floats) -> Rotated:
    """Leading principal axes, half whitened, so that the faint directions of a spectrum count."""
    variances, axes = principal_axes(z)
    variances, axes = variances[:_COMPONENTS], axes[:, :_COMPONENTS]
    axes = axes / variances**0.25
    return Rotated(axes / np.sqrt(np.mean(np.sqrt(variances)) / len(z)))


def _skew(z: Floats) -> Floats:
    z = z - z.mean(axis=0)
    squares = z * z
    return (squares * z).mean(axis=0) / np.maximum(squares.mean(axis=0), 1e-100) ** 1.5
