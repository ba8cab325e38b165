"""Fit the views that give a Gaussian process its coordinates."""

import numpy as np

from ssel_dask.arrays import Floats, Ints, skewness
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.learners.models.views import Logged, Ranked, Rescaled, Rotated
from ssel_dask.learners.spectrum import principal_axes

_KNOTS = 33
# A substructure that this share of rows have, such as a ring, is worth a length-scale of its own.
_COMMON = 0.1
_COMPONENTS = 30
# Widths to try, in multiples of the distance from a column's minimum to its median.
_LOG_WIDTHS = (10.0, 3.0, 1.0, 0.3, 0.1)
_STRAIGHT = 1e4
_MILD_SKEW = 0.5
# How far a predicted logarithm may pass the highest label's.
_ABOVE_LABELS = 0.4


def coordinate_columns(x: Floats, fingerprint: Ints) -> Ints:
    """All but the fingerprint's rare columns, which only its similarity reads."""
    return np.delete(np.arange(x.shape[1]), fingerprint[(x > 0).mean(axis=0)[fingerprint] <= _COMMON])


def ranked(z: Floats) -> Ranked:
    positions = np.linspace(0, len(z) - 1, min(_KNOTS, len(z))).round().astype(int)
    ordered = np.sort(z.T, axis=1)
    # Tied values share their middle rank.
    below, above = _before_run(ordered), _before_run(ordered[:, ::-1])[:, ::-1]
    twice_ranks = below[:, positions] + len(z) - above[:, positions]
    # Uniform ranks get the variance of the scores that they join.
    return Ranked(ordered.take(positions, axis=1), np.ascontiguousarray(twice_ranks) * (np.sqrt(3) / len(z)))


def _before_run(ordered: Floats) -> Ints:
    """For each entry of each row, where its run of equal values starts."""
    starts = np.zeros(ordered.shape, np.int32)
    starts[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]) * np.arange(1, ordered.shape[1], dtype=np.int32)
    return np.maximum.accumulate(starts, axis=1)


def logged(z: Floats, sharpest: float = 0.1) -> Logged:
    """For each column with a long right tail, the logarithm that leaves it most symmetric."""
    origin = z.min(axis=0)
    width, least = np.full(len(origin), _STRAIGHT), skewness(z) - _MILD_SKEW
    skewed = np.flatnonzero(least > 0)
    if len(skewed):
        above = z[:, skewed] - origin[skewed]
        typical = np.maximum(np.median(above, axis=0), 0.1)
        multiples = np.array([multiple for multiple in _LOG_WIDTHS if multiple >= sharpest])
        skews = np.abs([skewness(np.log1p(above / (multiple * typical))) for multiple in multiples])
        better = skews.min(axis=0) < least[skewed]
        width[skewed[better]] = (multiples[skews.argmin(axis=0)] * typical)[better]
    return Logged(origin, width)


def symmetric_scale(labels: Floats, scores: Floats) -> LogScale | None:
    """The logarithm that `logged` would choose for these labels, given their standard scores, if any."""
    width = logged(scores[:, None], sharpest=0.3).width.item()
    if width == _STRAIGHT:
        return None
    lift = width / np.ptp(scores) * np.ptp(labels)
    # In units of the lift, so that logarithms are the same in any units.
    return LogScale(
        float(np.log1p(np.ptp(labels) / lift) + _ABOVE_LABELS), float(lift), float(labels.min() - lift)
    )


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
