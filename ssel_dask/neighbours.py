"""Rows as scaled points, and their nearest neighbours.

Coordinates are small whole numbers. Their products add up without rounding in single precision, so a row's
distances do not depend on the rows that it is computed with.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.features import Features

UNIT = 2**9
"""About how far the average training row lies from the centre."""

_LEAST_DEVIATION = 1 / 6
"""Of a column's range. A rare flag's tiny deviation would outweigh every other column."""
_CELLS_AT_ONCE = 2**18


class Space(Struct, frozen=True):
    """Weighted standard scores. More columns than axes are hashed onto them (Weinberger et al., 2009)."""

    low: Floats
    high: Floats
    """Values are clipped to these, so that one wild value in an idle column cannot make a row far."""
    centre: Floats
    scale: Floats
    axes: int

    @classmethod
    def of(
        cls,
        sample: Floats,
        most_axes: int,
        weights: Floats | None = None,
        margins: Floats | float = 0.0,
        one_hot: Mask | None = None,
    ) -> "Space":
        """``margins`` are how far past the sample's range a value still counts, in ranges."""
        low, high = (np.nan_to_num(extreme.reduce(sample, axis=0)) for extreme in (np.fmin, np.fmax))
        span = np.where(high > low, high - low, 1)
        places = (sample - low) / span
        counts = np.maximum((~np.isnan(places)).sum(axis=0), 1)
        centre = np.nansum(places, axis=0) / counts
        deviation = np.maximum(np.sqrt(np.nansum((places - centre) ** 2, axis=0) / counts), _LEAST_DEVIATION)
        if one_hot is not None:  # Any two levels of a category lie equally far apart, however rare.
            deviation[one_hot] = 0.5
        weights = (high > low) * (1.0 if weights is None else weights)
        scale = UNIT * np.sqrt(weights / (weights.sum() or 1)) / deviation / span
        scale *= np.random.default_rng(0).choice([-1, 1], len(scale))
        axes = max(min(len(scale), most_axes), 1)
        return cls(low - margins * span, high + margins * span, low + centre * span, scale, axes)

    def points(self, features: Features) -> Floats:
        """A gap lies at its column's centre."""
        points = np.zeros((len(features), self.axes))
        for rows in row_chunks(*features.shape):
            scores = features[rows].clip(self.low, self.high)
            scores -= self.centre
            scores *= self.scale
            scores[np.isnan(scores)] = 0
            for start in range(0, scores.shape[1], self.axes):
                part = scores[:, start : start + self.axes]
                points[rows, : part.shape[1]] += part
        return np.rint(points).astype(np.int16)


class NeighbourIndex:
    """scikit-learn's, which uses a tree where axes are few."""

    def __init__(self, points: Floats) -> None:
        from sklearn.neighbors import NearestNeighbors

        self._index = NearestNeighbors().fit(points.astype(float))

    def nearest(self, points: Floats, count: int) -> tuple[Floats, Ints]:
        """(points, at most ``count``) distances in units, and positions, nearest first."""
        count = min(count, self._index.n_samples_fit_)
        if not len(points):
            return np.empty((0, count)), np.empty((0, count), int)
        distances, positions = self._index.kneighbors(points.astype(float), count)
        return distances / UNIT, positions


def distances_between(points: Floats, others: Floats) -> Floats:
    """(points, others), in units."""
    return _in_units(_as_left(points) @ _as_right(others))


def nearest_distances(points: Floats, others: Floats, folds: tuple[Ints, Ints] | None = None) -> Floats:
    """In units. With the folds of both, it is to the nearest in another fold, and 0 if there is none.

    Building an index for each response's few rows would cost more than this search.
    """
    left, right, nearest = _as_left(points), _as_right(others), np.empty(len(points), np.float32)
    for rows in row_chunks(len(points), len(others)):
        squared = left[rows] @ right
        if folds is not None:
            np.putmask(squared, folds[0][rows, None] == folds[1], np.inf)
        nearest[rows] = squared.min(axis=1, initial=np.inf)
    return _in_units(np.where(np.isfinite(nearest), nearest, 0)).astype(float)


def row_chunks(rows: int, columns: int) -> Iterator[slice]:
    """Each is small enough to stay in the processor's cache."""
    size = max(_CELLS_AT_ONCE // max(columns, 1), 64)
    return (slice(start, start + size) for start in range(0, rows, size))


def _as_left(points: Floats) -> Floats:
    """With `_as_right`, one product gives |a|² + |b|² − 2ab."""
    left = np.ones((len(points), points.shape[1] + 2), np.float32)
    left[:, 2:] = points
    left[:, 0] = np.einsum("ij,ij->i", left[:, 2:], left[:, 2:])
    return left


def _as_right(points: Floats) -> Floats:
    right = _as_left(points)
    right[:, 1], right[:, 0] = right[:, 0], 1
    right[:, 2:] *= -2
    return right.T


def _in_units(squared: Floats) -> Floats:
    return np.sqrt(np.maximum(squared, 0)) / UNIT
