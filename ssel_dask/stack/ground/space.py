"""Rows as points, between which distances are measured.

Coordinates are whole numbers. Their products then add up without rounding, so a row's distances are the
same to the last bit whichever rows it is computed with.
"""

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints, Mask

UNIT = 2**12
"""About how far the average training row lies from the centre."""

_FARTHEST = 2**20
"""No coordinate is larger, which keeps sums of squares exact."""
_MOST_AXES = 640
"""Wider tables are hashed onto this many axes, which changes a distance by about 3%."""
_MOST_DEVIATIONS = 6
"""A column's range spans no more. A rare flag's tiny deviation would outweigh every other column."""
_EVEN_SHARE = 0.5
"""Of the weight. A column that did not matter among the training rows may matter away from them."""
_NEIGHBOURS = 3
"""One measured row nearby is weak support, and many would hide a close one."""


class Space(Struct, frozen=True):
    centre: Floats
    stretch: Floats
    """Coordinate steps for one unit of each column."""
    axes: Ints | None
    """The axis that each column is added to, in a wide table."""

    def points(self, features: Floats) -> Floats:
        """A gap lies at its column's centre."""
        with np.errstate(over="ignore", invalid="ignore"):
            points = np.rint((features - self.centre) * self.stretch)
        points[np.isnan(points)] = 0
        points.clip(-_FARTHEST, _FARTHEST, out=points)
        if self.axes is None:
            return points
        count = len(self.axes)
        hashing = csr_array((np.ones(count), (np.arange(count), self.axes)), shape=(count, _MOST_AXES))
        return (points @ hashing).clip(-_FARTHEST, _FARTHEST)


def fit_space(known: Floats, importances: Floats | None, one_hot: Mask, random: np.random.Generator) -> Space:
    """``known`` has a value in every column."""
    count = known.shape[1]
    low, span = np.nanmin(known, axis=0), np.nanmax(known, axis=0) - np.nanmin(known, axis=0)
    varies = span > 0
    span = np.where(varies, span, 1)
    unit_range = (known - low) / span
    deviation = np.where(one_hot, 0.5, np.maximum(np.nanstd(unit_range, axis=0), 1 / _MOST_DEVIATIONS))
    weights = _EVEN_SHARE * shares_of(varies, count) + (1 - _EVEN_SHARE) * shares_of(importances, count)
    stretch = varies * UNIT * np.sqrt(weights) / (deviation * span)
    centre = low + span * np.nanmean(unit_range, axis=0)
    if count <= _MOST_AXES:
        return Space(centre, stretch, None)
    axes = np.empty(count, np.int16)
    axes[np.argsort(weights, kind="stable")] = np.arange(count) % _MOST_AXES
    return Space(centre, stretch * random.choice([-1, 1], count), axes)


def shares_of(importances: Floats | None, count: int) -> Floats:
    """Shares that add up to 1. Even ones, if nothing is known."""
    known = np.zeros(count) if importances is None else np.nan_to_num(importances.astype(float)).clip(0)
    return known / known.sum() if known.any() else np.ones(count) / max(count, 1)


def squared_distances(points: Floats, others: Floats) -> Floats:
    """(points, others), in squared units."""
    squared = _padded(-2 * points, (points**2).sum(axis=1), 1) @ _padded(others, 1, (others**2).sum(axis=1)).T
    return np.multiply(squared, UNIT**-2, dtype=np.float32)


def _padded(points: Floats, *columns: Floats | int) -> Floats:
    return np.column_stack([points, *(np.broadcast_to(column, len(points)) for column in columns)])


def distance_to_nearest(squared: Floats) -> Floats:
    """Each row's mean distance to its few nearest, skipping infinite ones. 0 if there is none. Overwrites."""
    total, count = np.zeros(len(squared)), np.zeros(len(squared))
    rows = np.arange(len(squared))
    for _ in range(min(_NEIGHBOURS, squared.shape[1])):
        nearest = squared.argmin(axis=1)
        found = squared[rows, nearest]
        squared[rows, nearest] = np.inf
        total += np.sqrt(np.where(np.isfinite(found), found, 0))
        count += np.isfinite(found)
    return total / np.maximum(count, 1)


def distance_to_other_blocks(squared: Floats, blocks: Ints, other_blocks: Ints) -> Floats:
    return distance_to_nearest(np.where(blocks[:, None] == other_blocks, np.inf, squared))
