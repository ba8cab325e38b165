"""How squared error rises with the distance to the nearest measured row, in units of the labels' variance.

Out-of-fold errors show only short distances. Longer ones come from buffered leave-one-out cross-validation
(Le Rest et al., 2014) of a nearest-neighbour regression: each row is predicted again and again, with ever
more of its nearest rows left out.
"""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from scipy.optimize import nnls

from ssel_dask.arrays import Floats, Ints
from ssel_dask.neighbours import distances_between

_NEIGHBOURS, _BUFFERS = 3, 14
_LARGEST_BUFFER = 0.6
"""Of the rows in other folds."""
_KNOTS = (0.0, 0.1, 0.25, 0.45, 0.65, 0.85, 0.97)
"""Quantiles of the buffered distances."""
_MOST_RISE = 2.0
"""A prediction that is unrelated to the label, and varies as much, has this error."""
_MOST_DUE_TO_DISTANCE = 0.5
"""Of the out-of-fold error."""


class Curve(Struct, frozen=True):
    """It averages 0 over the out-of-fold rows, so it is negative on rows that lie closer than those."""

    distances: Floats
    rises: Floats

    def at(self, distances: Floats) -> Floats:
        return np.interp(distances, self.distances, self.rises)


@dataclass(frozen=True)
class Buffers:
    """The part of the cross-validation that reads no label."""

    rows: Ints
    """Those that are predicted."""
    neighbours: Ints
    """(buffers, rows, neighbours). The first buffer is the row's own fold."""
    distances: Floats
    """(buffers, rows), to the nearest of them."""
    knots: Floats
    projection: tuple[Floats, Floats]
    """The QR factors of the ramps between the knots."""

    @classmethod
    def of(cls, points: Ints, folds: Ints, rows: Ints) -> "Buffers":
        apart = distances_between(points[rows], points)
        np.putmask(apart, folds[rows, None] == folds, np.inf)
        others = max(len(folds) - int(np.bincount(folds).max()), 1)
        # Positive floats sort as their bits do. With the position below those, ties keep their order.
        keys = apart.view(np.int32).astype(np.int64) << 32 | np.arange(len(folds))
        keys.sort(axis=1)
        left_out = (
            np.unique((max(_LARGEST_BUFFER * others, 1) ** np.linspace(0, 1, _BUFFERS)).astype(int)) - 1
        )
        ranks = np.minimum(left_out[:, None] + np.arange(_NEIGHBOURS), others - 1)
        neighbours = (keys[:, ranks] & (2**32 - 1)).transpose(1, 0, 2)
        distances = np.nan_to_num(apart[np.arange(len(rows)), neighbours[:, :, 0]], posinf=0).astype(float)
        knots = np.unique(np.sort(distances, axis=None)[(np.array(_KNOTS) * distances.size).astype(int)])
        ramps = ((distances[..., None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
        # Each row is compared with itself at the next distance, so rows that are simply hard bend nothing.
        ramps = np.diff(ramps, axis=0).reshape(distances[1:].size, len(knots) - 1)
        return cls(rows, neighbours, distances, knots, np.linalg.qr(ramps))


def fit_curve(buffers: Buffers, labels: Floats, errors: Floats, mean_error: float) -> Curve:
    """``labels`` are standardised. ``errors`` are the stack's, squared. ``mean_error`` is of all rows."""
    knots, usual = buffers.knots, buffers.distances[0]
    if len(knots) < 2:
        return Curve(np.zeros(1), np.zeros(1))
    missed = (labels[buffers.rows] - labels[buffers.neighbours].mean(axis=2)) ** 2
    basis, ramps = buffers.projection
    steps = nnls(ramps, np.diff(missed, axis=0).ravel() @ basis, maxiter=1000)[0]
    rises = np.minimum(np.append(0, steps.cumsum()), _MOST_RISE)

    # The stack starts from its own error, and ends where the neighbours do: far away, neither has skill.
    edge = float(np.sort(usual)[int(0.95 * len(usual))])
    lost = rises[-1] - np.interp(np.minimum(usual, edge), knots, rises).mean()
    advantage = missed[0].mean() - errors[buffers.rows].mean()
    rises *= max(lost + advantage, 0) / max(lost, 0.1)

    # Among the out-of-fold distances, it may not foresee much more error than the stack made there.
    finer = np.union1d(knots, [edge])
    near, whole = np.interp([np.minimum(finer, edge), finer], knots, rises)
    foreseen, allowed = np.interp(usual, finer, near).mean(), _MOST_DUE_TO_DISTANCE * mean_error
    rises = whole - near * (1 - allowed / foreseen if foreseen > allowed else 0)
    return Curve(finer, np.maximum(rises - np.interp(usual, finer, rises).mean(), -allowed))
