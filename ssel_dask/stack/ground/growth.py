"""How each response's error grows away from the rows where it was measured."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.ground.curve import Curve, fit_curve
from ssel_dask.stack.ground.drift import Drift, fit_drifts
from ssel_dask.stack.ground.extent import Extent, fit_extents
from ssel_dask.stack.ground.holdouts import hold_out
from ssel_dask.stack.ground.locating import Anchors, Ground, Location, far_limit
from ssel_dask.stack.ground.reliance import Reliance, fit_reliance
from ssel_dask.stack.ground.space import distance_to_other_blocks, shares_of, squared_distances

_FEWEST_ANCHORS = 200
"""A response with fewer measured landmarks keeps rows of its own."""
_MOST_SAVED = 0.75
"""Of the out-of-fold error. No row is so near a label that it has none."""


class Growth(Struct, frozen=True):
    anchors: Anchors
    far: float
    curve: Curve
    extent: Extent
    reliance: Reliance
    ordinary: float
    """What those three give the average out-of-fold row."""
    error: float
    """The out-of-fold mean squared error. Like those, it is over the variance."""
    variance: float
    """Of the labels."""
    drifts: list[Drift] = []

    def added_variance(self, location: Location) -> Floats:
        """The squared error to expect on each row, less the out-of-fold mean squared error.

        It is negative on rows that lie closer to measured ones than the out-of-fold rows did.
        """
        distances = location.distance(self.anchors)
        added = self.curve.at(distances) + self.extent.missed(location) + self.reliance.lost(location)
        added += sum(drift.lost(location) for drift in self.drifts)
        return self.variance * np.maximum(added - self.ordinary, -_MOST_SAVED * self.error)

    def beyond(self, location: Location) -> Mask:
        """The rows that lie far beyond anywhere that the response was measured."""
        return (location.distance(self.anchors) > self.far) | self.extent.beyond(location)


def fit_growths(
    ground: Ground,
    features: Floats,
    folds: Ints,
    groups: Ints | None,
    labels: Floats,
    oof: Floats,
    importances: Sequence[Floats | None],
    seed: int,
) -> list[Growth]:
    """``labels`` and ``oof`` are (responses, rows). Responses measured on the same rows share the work."""
    measured = np.isfinite(labels) & np.isfinite(oof) & (folds >= 0)
    alike: dict[bytes, list[int]] = {}
    for response, rows in enumerate(measured):
        alike.setdefault(rows.tobytes(), []).append(response)
    shares = np.array([shares_of(each, features.shape[1]) for each in importances])
    table = features[ground.rows]
    growths: dict[int, Growth] = {}
    for responses in alike.values():
        rows = np.flatnonzero(measured[responses[0]])
        cells = np.ix_(np.array(responses), rows)
        location = ground.locate(features[rows], folds[rows])
        own_groups = None if groups is None else groups[rows]
        fitted = _fit_alike(
            location, rows, own_groups, table, labels[cells], oof[cells], shares[responses], seed
        )
        growths.update(zip(responses, fitted, strict=True))
    return [growths[response] for response in range(len(labels))]


def _fit_alike(
    measured: Location,
    rows: Ints,
    groups: Ints | None,
    table: Floats,
    labels: Floats,
    oof: Floats,
    shares: Floats,
    seed: int,
) -> Iterator[Growth]:
    """Every array but ``table`` covers the measured rows, which are ``rows`` of the dataset."""
    assert measured.folds is not None
    anchors, points, at = _choose_anchors(measured, rows, seed)
    squared = squared_distances(points, points)
    distances = distance_to_other_blocks(squared, measured.folds[at])
    far = max(far_limit(distances), measured.ground.far)

    variances = labels.var(axis=1)
    units = np.sqrt(np.where(variances > 0, variances, 1))[:, None]
    standardised = (labels - labels.mean(axis=1, keepdims=True)) / units
    holdouts = hold_out(
        squared, measured.folds[at], None if groups is None else groups[at], standardised[:, at]
    )
    drifts = fit_drifts(measured, at, standardised)
    errors = ((labels - oof) / units) ** 2
    explained = shares * np.maximum(1 - errors.mean(axis=1, keepdims=True), 0)
    for response, extent in enumerate(fit_extents(measured, table, explained, errors)):
        error = float(errors[response].mean())
        curve = fit_curve(holdouts[response], error, distances)
        reliance, lost = fit_reliance(measured, errors[response], explained[response])
        ordinary = float(curve.at(distances).mean() + extent.missed(measured).mean() + lost)
        yield Growth(
            anchors,
            far,
            curve,
            extent,
            reliance,
            ordinary,
            error,
            float(variances[response]),
            drifts[response],
        )


def _choose_anchors(measured: Location, rows: Ints, seed: int) -> tuple[Anchors, Floats, Ints]:
    """The anchors, their points, and their places among the measured rows, in random order."""
    assert measured.folds is not None
    ground = measured.ground
    chosen = np.isin(ground.rows, rows)
    places, points = np.searchsorted(rows, ground.rows[chosen]), ground.landmarks[chosen]
    own = places[:0]
    if len(places) < min(_FEWEST_ANCHORS, len(rows)):
        others = np.setdiff1d(np.arange(len(rows)), places)
        own = np.random.default_rng(seed).permutation(others)[: _FEWEST_ANCHORS - len(places)]
        points = np.vstack([points, ground.space.points(measured.features[own])])
    return Anchors.of(chosen, points[len(places) :], measured.folds[own]), points, np.append(places, own)
