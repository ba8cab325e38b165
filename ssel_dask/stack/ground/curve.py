"""Squared error as a rising function of distance, in units of the labels' variance."""

import numpy as np
from msgspec import Struct
from scipy.optimize import nnls

from ssel_dask.arrays import Floats
from ssel_dask.stack.ground.holdouts import Holdouts

_KNOTS = (0.0, 0.15, 0.35, 0.6, 0.85, 0.97)
"""Quantiles of the held-out distances."""
_ROWS_TO_HALF_TRUST = 30
"""With fewer, the errors that the kernel model expects count for more than those it made."""
_MOST_REACH = 6.0
"""Times the last knot. Error stops growing there."""


class Curve(Struct, frozen=True):
    distances: Floats
    errors: Floats

    def at(self, distances: Floats) -> Floats:
        return np.interp(distances, self.distances, self.errors)


def fit_curve(holdouts: Holdouts, error: float) -> Curve:
    """``error`` is the stack's out of fold. Each row is compared with itself, so hard rows bend nothing."""
    distances = holdouts.distances
    knots = np.unique(np.quantile(distances, _KNOTS))
    if len(knots) < 2:
        return Curve(np.zeros(1), np.zeros(1))
    ramps = ((distances[..., None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    trust = distances.shape[1] / (distances.shape[1] + _ROWS_TO_HALF_TRUST)
    errors = trust * holdouts.errors + (1 - trust) * holdouts.expected
    design = (ramps - ramps.mean(axis=0)).reshape(-1, len(knots) - 1)
    rises = nnls(design, (errors - errors.mean(axis=0)).ravel(), maxiter=1000)[0]
    levels = np.append(0, rises.cumsum())
    beyond = levels[-1] + (_MOST_REACH - 1) * max(levels[-1], 1 - error, 0)
    return Curve(np.append(knots, _MOST_REACH * knots[-1]), np.append(levels, beyond))
