"""Where rows lie among a dataset's training rows, and why some are extrapolating."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.ground.ranges import Ranges, fit_ranges
from ssel_dask.stack.ground.sources import Sources, fit_sources
from ssel_dask.stack.ground.space import (
    UNIT,
    Space,
    distance_to_nearest,
    fit_space,
    squared_distances,
)

_MOST_LANDMARKS = 3_000
_MOST_LANDMARK_CELLS = 1_500_000
_CELLS_AT_ONCE = 250_000
_MOST_CELLS_KEPT = 16_000_000
_FAR_QUANTILE, _FAR_MARGIN = 0.99, 1.5
"""A far row lies half as far again as nearly every training row does from the other folds."""
_LEAST_FAR = 0.6
"""In units. Among replicates every other row would be far."""


class Anchors(Struct, frozen=True):
    """Rows to measure distances to: some of the landmarks, and any rows besides."""

    landmarks: bytes
    """A bit for each."""
    points: Ints
    folds: Ints

    @classmethod
    def of(cls, landmarks: Mask, points: Floats, folds: Ints) -> "Anchors":
        return cls(np.packbits(landmarks).tobytes(), points.astype(np.int32), folds.astype(np.int32))


class Ground(Struct, frozen=True):
    """What a dataset's training rows cover."""

    sources: Sources
    ranges: Ranges
    space: Space
    dated: Mask
    landmarks: Ints
    """The points of the training rows, or of a sample of them."""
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
    def _in_period(self) -> Floats:
        """The features, with each date moved into the training period. Later rows are what runs are for."""
        ranges, dated = self.ground.ranges, self.ground.dated
        if not dated.any():
            return self.features
        return np.where(dated, self.features.clip(-ranges.bottom.value, ranges.top.value), self.features)

    @cached_property
    def points(self) -> Floats:
        return self.ground.space.points(self._in_period)

    @cached_property
    def elapsed(self) -> Floats:
        """The distance in time from the training period, up to that period's length."""
        ground, dated = self.ground, self.ground.dated
        period = (ground.ranges.top.value + ground.ranges.bottom.value)[dated]
        outside = np.nan_to_num(np.abs(self.features[:, dated] - self._in_period[:, dated])).clip(0, period)
        return np.sqrt((np.rint(outside * ground.space.stretch[dated]) ** 2).sum(axis=1)) / UNIT

    @cached_property
    def lacking(self) -> Mask:
        """(rows, sources)."""
        return self.ground.sources.lacking(self.features, self.ground.sources.familiar)

    @cached_property
    def outside(self) -> tuple[Ints, Ints, Floats]:
        return self.ground.ranges.outside(self.features, self.folds)

    def distance(self, anchors: Anchors | None = None) -> Floats:
        """Each row's distance to the nearest anchors, or to the nearest landmarks."""
        count = len(self.ground.landmarks)
        anchors = anchors or Anchors.of(np.ones(count, bool), np.empty(0), np.empty(0))
        key = anchors.landmarks + anchors.points.tobytes() + anchors.folds.tobytes()
        if key not in self._distances:
            chosen = np.flatnonzero(np.unpackbits(np.frombuffer(anchors.landmarks, np.uint8), count=count))
            distances = np.empty(len(self.features))
            for rows, squared in self._to_landmarks(chosen):
                if len(anchors.points):
                    squared = np.hstack(
                        [squared, self._squared(rows, anchors.points.astype(float), anchors.folds)]
                    )
                distances[rows] = distance_to_nearest(squared)
            self._distances[key] = distances
        return self._distances[key]

    def _to_landmarks(self, chosen: Ints) -> Iterator[tuple[slice, Floats]]:
        """Squared distances, a block of rows at a time."""
        ground = self.ground
        if len(self.features) * len(ground.landmarks) <= _MOST_CELLS_KEPT:
            for rows in self._blocks():
                yield rows, self._to_every_landmark[rows].take(chosen, axis=1)
        else:
            landmarks = ground.landmarks[chosen].astype(float)
            for rows in self._blocks():
                yield rows, self._squared(rows, landmarks, ground.folds[chosen])

    @cached_property
    def _to_every_landmark(self) -> Floats:
        return self._squared(slice(None), self.ground.landmarks.astype(float), self.ground.folds)

    def _blocks(self) -> Iterator[slice]:
        size = max(_CELLS_AT_ONCE // len(self.ground.landmarks), 256)
        return (slice(start, start + size) for start in range(0, len(self.features), size))

    def _squared(self, rows: slice, points: Floats, folds: Ints) -> Floats:
        squared = squared_distances(self.points[rows], points)
        if self.folds is not None:
            np.putmask(squared, self.folds[rows, None] == folds, np.inf)
        return squared

    @cached_property
    def reasons(self) -> np.ndarray:
        """Why each row is extrapolating, or "". Of several reasons, the most specific."""
        ground, sources = self.ground, self.ground.sources
        names = np.array(sources.names, object)
        reasons = np.full(len(self.features), "", object)
        reasons[self.distance() > ground.far] = "its features are far from those of every training row"

        missed = self.lacking & sources.expected
        rows, unseen = np.nonzero(missed & sources.categorical)
        rows, first = np.unique(rows, return_index=True)
        reasons[rows] = names[unseen[first]] + " is empty or a category not seen in training"

        rows, columns, spans = self.outside
        order = np.lexsort((-np.abs(spans), rows))
        rows, first, counts = np.unique(rows[order], return_index=True, return_counts=True)
        worst = order[first]
        reasons[rows] = [
            _outside_reason(*each)
            for each in zip(names[sources.of_column[columns[worst]]], spans[worst], counts - 1, strict=True)
        ]

        gaps = (missed & ~sources.categorical).sum(axis=1)
        reasons[(gaps > 0) & (2 * missed.sum(axis=1) > sources.expected.sum())] = "most features are empty"
        return reasons


def _outside_reason(name: str, spans: float, others: int) -> str:
    reason = f"{name} is far {'above' if spans > 0 else 'below'} its training range"
    return reason + (f" (and {others} more outside theirs)" if others else "")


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
    inputs = fit_sources(known, sources, pooled)
    known[:, np.isnan(known).all(axis=0)] = 0
    dated = np.array([source in dates for source in sources], bool)
    space = fit_space(known, importances, inputs.one_hot, random)
    axes = space.points(known[:1]).shape[1]
    rows = random.permutation(training)[: min(_MOST_LANDMARKS, _MOST_LANDMARK_CELLS // max(axes, 1))]
    ground = Ground(
        sources=inputs,
        ranges=fit_ranges(known, folds[training], ~dated & ~inputs.one_hot),
        space=space,
        dated=dated,
        landmarks=space.points(features[rows]).astype(np.int32),
        rows=rows,
        folds=folds[rows].astype(np.int32),
        far=np.inf,
    )
    return replace(ground, far=far_limit(ground.locate(features[rows], folds[rows]).distance()))
