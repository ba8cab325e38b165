"""The rise of squared error with distance, in units of the labels' variance."""

import numpy as np
from msgspec import Struct
from scipy.optimize import nnls

from ssel_dask.arrays import Floats
from ssel_dask.stack.ground.holdouts import Holdouts

_KNOTS = (0.0, 0.15, 0.35, 0.6, 0.85, 0.97)
"""Quantiles of the held-out distances."""
_ROWS_TO_HALF_TRUST = 10
"""When fewer rows make up the error, what the kernel model expects counts for more than what it did."""
_SKILL_KEPT = 0.35
"""A stack that beats the kernel model nearby keeps this power of its advantage further away."""
_NEARBY = 1.5
"""Times the out-of-fold distance. Past it the advantage fades: filling in between rows is another skill."""
_MOST_LEARNT = 2.0
"""A prediction that is unrelated to the label, and varies as much, has this error."""
_REACH, _UNKNOWN, _LEAST_SKILL = 6.0, 3.0, 0.25
"""Past the held-out distances, out to 6 times them, error rises by 3 times what the features explain."""
_USUAL = 0.95
"""The quantile of the out-of-fold distances up to which the stack's own error limits the curve."""
_MOST_DUE_TO_DISTANCE = 0.5
"""Of the out-of-fold error."""
_CATCH_UP = 1.5
"""Times the usual distance. From there that limit no longer holds."""


class Curve(Struct, frozen=True):
    distances: Floats
    rises: Floats

    def at(self, distances: Floats | float) -> Floats:
        return np.interp(distances, self.distances, self.rises)


def fit_curve(samples: list[Holdouts], error: float, distances: Floats) -> Curve:
    """``error`` and ``distances`` are the stack's, out of fold."""
    held_out = np.concatenate([sample.distances.ravel() for sample in samples] or [np.zeros(1)])
    knots = np.unique(np.quantile(held_out, _KNOTS))
    if len(knots) < 2:
        return Curve(np.zeros(1), np.zeros(1))
    cheap = float(np.mean([sample.errors[0].mean() for sample in samples[1:] or samples]))
    nearby = _NEARBY * np.median(distances)
    kept = _SKILL_KEPT * np.divide(nearby, knots, out=np.ones(len(knots)), where=knots > nearby)
    advantage = (error / cheap) ** kept if error < cheap else 1
    rises = np.minimum(advantage * _rises(samples, knots), _MOST_LEARNT)
    unknown = rises[-1] + _UNKNOWN * max(1 - error, _LEAST_SKILL)
    return _within_evidence(
        Curve(np.append(knots, _REACH * knots[-1]), np.append(rises, unknown)), error, distances
    )


def _rises(samples: list[Holdouts], knots: Floats) -> Floats:
    """Each row is compared with itself at other distances, so rows that are simply hard bend nothing."""
    by_row = np.concatenate([sample.errors.mean(axis=0) for sample in samples])
    rows = by_row.sum() ** 2 / ((by_row**2).sum() or 1)
    trust = rows / (rows + _ROWS_TO_HALF_TRUST)
    designs, targets = [], []
    for sample in samples:
        ramps = ((sample.distances[..., None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
        errors = trust * sample.errors + (1 - trust) * sample.expected
        designs.append((ramps - ramps.mean(axis=0)).reshape(-1, len(knots) - 1))
        targets.append((errors - errors.mean(axis=0)).ravel())
    steps = nnls(np.concatenate(designs), np.concatenate(targets), maxiter=1000)[0]
    return np.append(0, steps.cumsum())


def _within_evidence(curve: Curve, error: float, distances: Floats) -> Curve:
    """Flatten the curve where it foresees more error on the out-of-fold rows than the stack made."""
    usual = float(np.quantile(distances, _USUAL))
    foreseen, allowed = curve.at(np.minimum(distances, usual)).mean(), _MOST_DUE_TO_DISTANCE * error
    if foreseen <= allowed:
        return curve
    knots = np.union1d(curve.distances, [usual, _CATCH_UP * usual])
    return Curve(
        knots, curve.at(knots) * np.interp(knots, [usual, _CATCH_UP * usual], [allowed / foreseen, 1])
    )
