"""Where rows lie among a dataset's training rows, and why some are extrapolating."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.ground.ranges import Ranges, Strays, fit_limits, fit_ranges
from ssel_dask.stack.ground.sources import Sources, fit_sources
from ssel_dask.stack.ground.space import Space, distance_to_nearest, fit_space, squared_distances

_MOST_LANDMARKS = 3_000
_MOST_LANDMARK_CELLS = 1_500_000
_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 100_000, 256
_MOST_CELLS_KEPT = 16_000_000
_FAR_QUANTILE, _FAR_MARGIN = 0.99, 1.5
"""A far row lies half as far again as nearly every training row does from the other folds."""
_LEAST_FAR = 0.6
"""In units. Among replicates every other row would be far."""
_LOW_TAIL = 0.1
"""Where this share of a column trails off toward 0 by some ratio, a new value may do so again by chance."""
_SHRUNKEN = np.log(10)
"""Past the limit for a flag, over the whole row. A value that is near 0 by chance is no slip."""


class Anchors(Struct, frozen=True):
    """Rows to measure distances to: some of the landmarks, and any rows besides."""

    landmarks: bytes
    """A bit for each."""
    points: Ints
    folds: Ints

    @classmethod
    def of(cls, landmarks: Mask, points: Floats, folds: Ints) -> "Anchors":
        return cls(np.packbits(landmarks).tobytes(), points.astype(np.int16), folds.astype(np.int32))


class Ground(Struct, frozen=True):
    """What a dataset's training rows cover."""

    sources: Sources
    ranges: Ranges
    limits: Floats
    """On the measures of a value outside its range."""
    space: Space
    landmarks: Ints
    """The points of the training rows, or of a sample of them, in random order."""
    rows: Ints
    folds: Ints
    far: float

    def locate(self, features: Floats, folds: Ints | None = None) -> "Location":
        """With ``folds``, these are the table's own rows: a training row is compared with other folds."""
        return Location(self, features, folds)


@dataclass(frozen=True)
class Location:
    """The work on some rows that all responses share. Each part is done when it is first needed."""

    ground: Ground
    features: Floats
    folds: Ints | None
    _distances: dict[bytes, Floats] = field(default_factory=dict)

    @cached_property
    def points(self) -> Floats:
        return self.ground.space.points(self.features)

    @cached_property
    def lacking(self) -> Mask:
        """(rows, sources): a gap, or a level that training did not see."""
        return self.ground.sources.lacking(self.features)

    @cached_property
    def strays(self) -> Strays:
        strays = self.ground.ranges.strays(self.features, self.folds)
        return strays.where(self.ground.sources.ranged[strays.columns])

    @cached_property
    def shrunken(self) -> Strays:
        """Values that are a small fraction of any in training, as in a larger unit."""
        ratios, limit = self.strays.measures[:, 1], self.ground.limits[1]
        far = self.strays.where(ratios > limit)
        return far.where(np.bincount(far.rows, ratios[ratios > limit])[far.rows] > limit + _SHRUNKEN)

    def distance(self, anchors: Anchors | None = None) -> Floats:
        """Each row's distance to the nearest anchors, or to the nearest landmarks."""
        anchors = anchors or Anchors.of(np.ones(len(self.ground.rows), bool), np.empty(0), np.empty(0))
        key = anchors.landmarks + anchors.points.tobytes() + anchors.folds.tobytes()
        if key not in self._distances:
            self._distances[key] = self._measure(anchors)
        return self._distances[key]

    def _measure(self, anchors: Anchors) -> Floats:
        ground, count = self.ground, len(self.ground.rows)
        chosen = np.flatnonzero(np.unpackbits(np.frombuffer(anchors.landmarks, np.uint8), count=count))
        size = max(_CELLS_AT_ONCE // count, _FEWEST_ROWS_AT_ONCE)
        distances = np.empty(len(self.features))
        for rows in (slice(start, start + size) for start in range(0, len(distances), size)):
            if len(distances) * count <= _MOST_CELLS_KEPT:
                squared = self._to_every_landmark[rows].take(chosen, axis=1)
            else:
                squared = self._squared(rows, ground.landmarks[chosen], ground.folds[chosen])
            if len(anchors.points):
                squared = np.hstack([squared, self._squared(rows, anchors.points, anchors.folds)])
            distances[rows] = distance_to_nearest(squared)
        return distances

    @cached_property
    def _to_every_landmark(self) -> Floats:
        return self._squared(slice(None), self.ground.landmarks, self.ground.folds)

    def _squared(self, rows: slice, points: Floats, folds: Ints) -> Floats:
        squared = squared_distances(self.points[rows], points)
        if self.folds is not None:
            np.putmask(squared, self.folds[rows, None] == folds, np.inf)
        return squared

    @cached_property
    def reasons(self) -> np.ndarray:
        """Why each row is extrapolating, or "". A later reason here replaces an earlier one."""
        sources = self.ground.sources
        reasons = np.full(len(self.features), "", object)
        reasons[self.distance() > self.ground.far] = "no training row is near it"

        missed = self.lacking & sources.expected
        for kind, reason in (
            (sources.complete & ~sources.categorical, "is empty, which it never is in training"),
            (sources.categorical, "is empty or a category not seen in training"),
        ):
            rows = np.flatnonzero((missed & kind).any(axis=1))
            reasons[rows] = [f"{sources.names[at]} {reason}" for at in (missed[rows] & kind).argmax(axis=1)]

        for row, reason in self._range_reasons().items():
            reasons[row] = reason

        has_gaps = (missed & ~sources.categorical).any(axis=1)
        reasons[has_gaps & (2 * missed.sum(axis=1) > sources.expected.sum())] = "most features are empty"
        return reasons

    def _range_reasons(self) -> dict[int, str]:
        """Each names the column that lies furthest out."""
        sources, sizes = self.ground.sources, self.strays.measures / self.ground.limits
        with np.errstate(all="ignore"):
            tails = np.log(self.ground.space.quantile(_LOW_TAIL)[self.strays.columns] / self.strays.low)
        by_chance = (self.strays.measures[:, 1] < tails) & ~np.isin(self.strays.rows, self.shrunken.rows)
        sizes[by_chance, 1] = 0
        outside, furthest = np.bincount(self.strays.rows), sizes[:, :2].max(axis=1)
        order = np.flatnonzero((sizes > 1).any(axis=1))
        order = order[np.lexsort((-furthest[order], self.strays.rows[order]))]
        order = order[np.unique(self.strays.rows[order], return_index=True)[1]]
        worst = self.strays.where(order)
        # A molecule or a formula has many columns, and no range.
        described = sources.total(sources.ranged) > 1
        return {
            row: f"{sources.names[sources.of_column[column]]} is unlike any in training"
            if described[sources.of_column[column]]
            else f"{sources.names[sources.of_column[column]]} is {'far ' if size > 1 else ''}"
            f"{'above' if excess > 0 else 'below'} its training range"
            + (", and other features are outside theirs" if outside[row] > 1 else "")
            for row, column, excess, size in zip(
                worst.rows, worst.columns, worst.excess, furthest[order], strict=True
            )
        }


def far_limit(distances: Floats) -> float:
    """What counts as far, given the out-of-fold distances."""
    return max(_FAR_MARGIN * float(np.quantile(distances, _FAR_QUANTILE)), _LEAST_FAR)


def fit_ground(
    features: Floats,
    folds: Ints,
    groups: Ints | None,
    sources: Sequence[str],
    dates: Collection[str],
    importances: Floats | None,
    seed: int,
    pooled: Collection[str] = (),
) -> Ground:
    """``pooled`` names the categories whose last column stands for all their rare levels."""
    random = np.random.default_rng(seed)
    training = np.flatnonzero(folds >= 0)
    known = features[training].astype(float, copy=False)
    inputs = fit_sources(known, sources, dates, pooled)
    known[:, np.isnan(known).all(axis=0)] = 0
    space = fit_space(known, importances, inputs.one_hot, inputs.dated, random)
    axes = space.points(known[:1]).shape[1]
    rows = random.permutation(training)[: min(_MOST_LANDMARKS, _MOST_LANDMARK_CELLS // max(axes, 1))]
    ground = Ground(
        sources=inputs,
        ranges=fit_ranges(known, folds[training]),
        limits=np.empty(0),
        space=space,
        landmarks=space.points(features[rows]).astype(np.int16),
        rows=rows,
        folds=folds[rows].astype(np.int32),
        far=np.inf,
    )
    own = ground.locate(features[rows], folds[rows])
    return replace(ground, limits=fit_limits(own.strays, len(rows)), far=far_limit(own.distance()))
