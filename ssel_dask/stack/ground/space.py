"""Rows as points, between which distances are measured.

Coordinates are whole numbers. Their products then add up without rounding, so a row's distances are the
same to the last bit whichever rows it is computed with.
"""

import math

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints, Mask

UNIT = 2**10
"""About how far the average training row lies from the centre."""

_MOST_AXES = 640
"""Wider tables are hashed onto this many axes, which changes a distance by about 3%."""
_KNOT_CELLS, _KNOTS = 16_000, (8, 256)
_RANKED = 0.5
"""How much of a coordinate is the value's rank. Ranks part crowded values, as trees do."""
_LEAST_DEVIATION = 1 / 6
"""Of a column's range. A rare flag's tiny deviation would outweigh every other column."""
_MARGIN = 0.25
"""Ranges beyond which a value lies no further. One wild value in an idle column must not make a row far."""
_EVEN_SHARE = 0.5
"""Of the weight. A column that did not matter among the training rows may matter away from them."""
_NEIGHBOURS = 2
"""One measured row nearby is weak support, and many would hide a close one."""


class Space(Struct, frozen=True):
    knots: Floats
    """(columns, knots): values, ascending."""
    coordinates: Floats
    """Of the knots. Those of other values are interpolated."""
    axes: Ints | None
    """The axis that each column is added to, in a wide table."""

    def quantile(self, share: float) -> Floats:
        """Of each column's distinct values, roughly."""
        return self.knots[:, 1 + math.ceil(share * (self.knots.shape[1] - 3))]

    def points(self, features: Floats) -> Floats:
        """A gap lies at its column's centre."""
        lines = np.empty(features.shape[::-1])
        for column, values in enumerate(features.T):
            lines[column] = np.interp(values, self.knots[column], self.coordinates[column])
        lines[np.isnan(lines)] = 0
        points = np.rint(lines, out=lines).T
        if self.axes is None:
            return points
        count = len(self.axes)
        return points @ csr_array((np.ones(count), (np.arange(count), self.axes)), shape=(count, _MOST_AXES))


def fit_space(
    known: Floats, importances: Floats | None, one_hot: Mask, dated: Mask, random: np.random.Generator
) -> Space:
    """``known`` has a value in every column."""
    count = known.shape[1]
    size = int(np.clip(_KNOT_CELLS // max(count, 1), *_KNOTS))
    knots, coordinates = np.zeros((2, count, size + 2))
    for column, values in enumerate(known.T):
        margin = 0 if dated[column] else _MARGIN  # Later rows are what a run is for.
        knots[column], coordinates[column] = _fit_column(values, size, margin, one_hot[column])
    even = shares_of(np.count_nonzero(coordinates, axis=1) > 0, count)
    weights = _EVEN_SHARE * even + (1 - _EVEN_SHARE) * shares_of(importances, count)
    coordinates *= UNIT * np.sqrt(weights)[:, None]
    if count <= _MOST_AXES:
        return Space(knots, coordinates.astype(np.float32), None)
    axes = np.empty(count, np.int16)
    axes[np.argsort(weights, kind="stable")] = np.arange(count) % _MOST_AXES
    return Space(knots, (coordinates * random.choice([-1, 1], (count, 1))).astype(np.float32), axes)


def _fit_column(values: Floats, size: int, margin: float, one_hot: bool) -> tuple[Floats, Floats]:
    """Knots, and their coordinates with mean 0 and a deviation of at most 1."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) == 1:
        return np.arange(size + 2.0), np.zeros(size + 2)
    mass, span = counts / counts.sum(), distinct[-1] - distinct[0]
    ranks = mass.cumsum() - mass / 2
    places = (1 - _RANKED) * (distinct - distinct[0]) / span + _RANKED * ranks / (ranks[-1] - ranks[0])
    places -= mass @ places
    # Any two levels of a category lie equally far apart, however rare.
    deviation = 0.5 if one_hot else max(np.sqrt(mass @ places**2), _LEAST_DEVIATION)
    kept = np.arange(-1, size + 1).clip(0, size - 1) * (len(distinct) - 1) // (size - 1)
    outward = np.zeros(size + 2)
    outward[[0, -1]] = -margin, margin
    return distinct[kept] + outward * span, (places[kept] + outward) / deviation


def shares_of(importances: Floats | None, count: int) -> Floats:
    """Shares that add up to 1. Even ones, if nothing is known."""
    known = np.zeros(count) if importances is None else np.fmax(importances, 0, dtype=float)
    return known / known.sum() if known.any() else np.ones(count) / max(count, 1)


def squared_distances(points: Floats, others: Floats) -> Floats:
    """(points, others), in squared units."""
    points, others = points.astype(float, copy=False), others.astype(float, copy=False)
    left = np.column_stack([-2 * points, (points**2).sum(axis=1), np.ones(len(points))])
    right = np.column_stack([others, np.ones(len(others)), (others**2).sum(axis=1)])
    return (left @ (right.T / UNIT**2)).astype(np.float32)


def distance_to_nearest(squared: Floats) -> Floats:
    """Each row's mean distance to its few nearest, skipping infinite ones. 0 if there is none. Overwrites."""
    nearest = np.empty((min(_NEIGHBOURS, squared.shape[1]), len(squared)))
    rows = np.arange(len(squared))
    for line in nearest:
        columns = squared.argmin(axis=1)
        line[:] = squared[rows, columns]
        squared[rows, columns] = np.inf
    found = np.isfinite(nearest)
    return np.sqrt(np.where(found, nearest, 0)).sum(axis=0) / np.maximum(found.sum(axis=0), 1)


def distance_to_other_blocks(squared: Floats, blocks: Ints) -> Floats:
    """``squared`` is among the rows themselves."""
    return distance_to_nearest(np.where(blocks[:, None] == blocks, np.inf, squared))
