"""The applicability domain of format 2, with the constants that it was applied with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.neighbours import UNIT, row_chunks
from ssel_dask.stack.domain import Domain, Location, Sources
from ssel_dask.stack.domain.ranges import Edge, Ranges
from ssel_dask.stack.domain.relations import NO_RELATIONS

_TO_POINTS = UNIT / 2**10
_HASHED_AXES = 640


def upgraded(ground: Any) -> Domain:
    old, knots = ground.sources, ground.space.knots
    space: Any = _Space(knots, ground.space.coordinates, ground.space.axes)
    return Domain(
        sources=Sources(old.names, old.of_column, old.dated, old.one_hot, old.levels),
        lacked=np.select([old.complete, old.expected], [0, 0.01], 1),
        ranges=_ranges(ground.ranges),
        deciles=knots[:, 1 + int(np.ceil(0.1 * (knots.shape[1] - 3)))],
        limits=ground.limits,
        relations=NO_RELATIONS,
        space=space,
        rows=ground.rows,
        points=ground.landmarks * _TO_POINTS,
        folds=ground.folds,
        far=ground.far,
    )


def _ranges(stored: Any) -> Ranges:
    return Ranges(Edge(**vars(stored.low)), Edge(**vars(stored.high)))


@dataclass(frozen=True)
class _Space:
    knots: Floats
    coordinates: Floats
    axes: Ints | None

    def points(self, features: Any) -> Floats:
        pairs = zip(features[:].T, self.knots, self.coordinates, strict=True)
        points = np.rint(np.nan_to_num([np.interp(*each) for each in pairs])).T * _TO_POINTS
        return points if self.axes is None else points @ np.eye(_HASHED_AXES)[self.axes]


class Format2Growth:
    """It stands where today's `Growth` does."""

    def __init__(self, stored: Any, squared_error: float) -> None:
        self._stored, self.squared_error = stored, squared_error

    def added_variance(self, location: Location, predicted: Floats) -> Floats:
        stored, usual = self._stored, self.squared_error
        added = np.interp(self._distance(location), stored.curve.distances, stored.curve.rises)
        added += self._trends(location) + self._lost(location)
        for drift in getattr(stored, "drifts", ()):
            dates = location.features[:, drift.column]
            periods = np.fmax(np.maximum(drift.first - dates, dates - drift.last), 0) / (
                drift.last - drift.first
            )
            added += drift.loss * np.interp(periods, (0, 0.05, 0.15, 1), (0, 0.7, 1, 3))
        added = stored.variance * np.maximum(added - stored.ordinary, -0.75 * stored.error)
        return np.maximum(added, usual * (np.clip(usual / (stored.variance or np.inf), 0.25, 1) - 1))

    def beyond(self, location: Location) -> Mask:
        extent, x = self._stored.extent, location.features
        low, high, values = extent.ranges.low.value, extent.ranges.high.value, x[:, extent.columns]
        outside = (np.maximum(low - values, values - high) > 0.5 * (high - low)) & extent.confining
        far = self._distance(location) > self._stored.far
        return far | outside.any(axis=1) | (x[:, extent.avoided] == 1).any(axis=1)

    def _distance(self, location: Location) -> Floats:
        """The mean to the two nearest anchors."""
        domain, anchors = location.domain, self._stored.anchors
        key = anchors.landmarks + anchors.points.tobytes() + anchors.folds.tobytes()
        if key not in location.distances:
            chosen = np.unpackbits(np.frombuffer(anchors.landmarks, np.uint8), count=len(domain.rows)) == 1
            own = anchors.points.reshape(-1, domain.points.shape[1]) * _TO_POINTS
            points, folds = (
                np.vstack([domain.points[chosen], own]),
                np.append(domain.folds[chosen], anchors.folds),
            )
            distances = location.distances[key] = np.empty(len(location.features))
            for rows in row_chunks(len(distances), len(points)):
                own = location.points[rows]
                squared = (own**2).sum(axis=1)[:, None] + (points**2).sum(axis=1) - 2 * own @ points.T
                apart = np.sqrt(squared) / UNIT
                if location.folds is not None:
                    apart[location.folds[rows, None] == folds] = np.inf
                nearest = np.sort(apart, axis=1)[:, :2]
                found = np.isfinite(nearest)
                distances[rows] = np.where(found, nearest, 0).sum(axis=1) / np.maximum(found.sum(axis=1), 1)
        return location.distances[key]

    def _trends(self, location: Location) -> Floats:
        extent = self._stored.extent
        cells = _ranges(extent.ranges).outside(location.features[:, extent.columns], location.folds)
        most = np.where(extent.confining[cells.columns], 20, 6)
        deviations = np.minimum(np.abs(cells.excess) / extent.deviations[cells.columns], most)
        return (
            np.bincount(cells.rows, extent.shares[cells.columns] * deviations**2, len(location.features)) / 2
        )

    def _lost(self, location: Location) -> Floats:
        """To gaps, unseen levels, and values in a larger unit."""
        reliance, sources, limit = self._stored.reliance, location.domain.sources, location.domain.limits[1]
        unmeasured = sources.any(location.features[:, reliance.unmeasured] == 1, reliance.unmeasured)
        most = max(reliance.shares.sum(dtype=float), reliance.losses.max(initial=0))
        lost = np.minimum((location.lacking | unmeasured) @ reliance.losses.astype(float), most)
        cells = location.outside.where(location.outside.log_ratios > limit)
        cells = cells.where(np.bincount(cells.rows, cells.log_ratios)[cells.rows] > limit + np.log(10))
        pushes = np.sqrt(reliance.shares[sources.of_column[cells.columns]], dtype=float)
        return lost + 5 * np.bincount(cells.rows, pushes, len(lost)) ** 2
