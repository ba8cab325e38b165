"""What it costs to predict outside the period in which a response was measured."""

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.ground.holdouts import SAMPLE_ROWS, kernel_errors
from ssel_dask.stack.ground.locating import Location
from ssel_dask.stack.ground.space import squared_distances

_PARTS = 4
"""The period's first and last of these are held out in turn."""
_PERIODS, _LOSSES = (0.0, 0.05, 0.15, 1.0), (0.0, 0.7, 1.0, 3.0)
"""The loss against time outside the period, as a multiple of that on the held-out ends."""
_MOST_DRIFT = 2.0
"""Times the variance that dates explain within the period. A date that explains nothing costs nothing."""


class Drift(Struct, frozen=True):
    column: int
    first: float
    last: float
    loss: float
    """On the held-out ends, over the labels' variance."""

    def lost(self, location: Location) -> Floats:
        dates = location.features[:, self.column]
        periods = np.fmax(np.maximum(self.first - dates, dates - self.last), 0) / (self.last - self.first)
        return self.loss * np.interp(periods, _PERIODS, _LOSSES)


def fit_drifts(measured: Location, order: Ints, labels: Floats) -> list[list[Drift]]:
    """For each response, the drift along each date. ``labels`` is standardised, and ``order`` is random."""
    assert measured.folds is not None
    ground, rows = measured.ground, order[:SAMPLE_ROWS]
    drifts: list[list[Drift]] = [[] for _ in labels]
    for column in np.flatnonzero(ground.sources.dated).tolist():
        first, last = (extreme.reduce(measured.features[:, column]) for extreme in (np.fmin, np.fmax))
        features, folds = measured.features[rows], measured.folds[rows]
        dates = features[:, column].copy()
        if not (last > first and np.ptp(folds) and np.isfinite(dates).any()):
            continue
        early, late = np.nanquantile(dates, [1 / _PARTS, 1 - 1 / _PARTS])
        # Each other row is a block of its own, which costs nothing to hold out.
        blocks = np.select([dates <= early, dates >= late], [0, 1], np.arange(len(rows)) + 2)
        dated = kernel_errors(_among(measured, features), [folds, blocks], labels[:, rows])
        features[:, column] = np.nan
        undated = kernel_errors(_among(measured, features), [folds], labels[:, rows])
        for own, with_date, without in zip(drifts, dated, undated, strict=True):
            on_folds, on_ends = with_date.errors[:, blocks < 2].mean(axis=1)
            explained = without.errors[0].mean() - with_date.errors[0].mean()
            if (loss := min(on_ends - on_folds, _MOST_DRIFT * explained)) > 0:
                own.append(Drift(column, float(first), float(last), float(loss)))
    return drifts


def _among(measured: Location, features: Floats) -> Floats:
    points = measured.ground.space.points(features)
    return squared_distances(points, points)
