"""How each response's error grows away from the rows where it was measured."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.ground.curve import Curve, fit_curve
from ssel_dask.stack.ground.holdouts import hold_out
from ssel_dask.stack.ground.locating import Anchors, Ground, Location, far_limit
from ssel_dask.stack.ground.reliance import Reliance, fit_reliance
from ssel_dask.stack.ground.space import distance_to_other_blocks, squared_distances

_FEWEST_ANCHORS = 200
"""A response with fewer measured landmarks keeps rows of its own."""
_MOST_HELD_OUT = 600
"""The kernel model's cost grows as the cube of its rows."""


class Growth(Struct, frozen=True):
    anchors: Anchors
    curve: Curve
    reliance: Reliance
    ordinary: float
    """What the curve and the reliance give the average out-of-fold row."""
    least: float
    variance: float
    """Of the labels."""
    far: float

    def added_variance(self, location: Location) -> Floats:
        """The squared error to expect on each row, less the out-of-fold mean squared error.

        It is negative on rows that lie closer to measured ones than the out-of-fold rows did.
        """
        distances = np.hypot(location.distance(self.anchors), location.elapsed)
        added = np.maximum(self.curve.at(distances), self.reliance.misled(location))
        return self.variance * np.maximum(added + self.reliance.lost(location) - self.ordinary, self.least)

    def beyond(self, location: Location) -> Mask:
        """The rows that lie far beyond anywhere that the response was measured."""
        return location.distance(self.anchors) > self.far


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
    table = ground.locate(features, folds)
    growths = {}
    for responses in alike.values():
        known = measured[responses[0]]
        anchors, rows = _choose_anchors(table, known, seed)
        points = table.points[rows]
        squared = squared_distances(points, points)
        distances = distance_to_other_blocks(squared, folds[rows], folds[rows])
        sample = rows[:_MOST_HELD_OUT]
        y = labels[responses]
        mean, deviation = y[:, known].mean(axis=1, keepdims=True), y[:, known].std(axis=1, keepdims=True)
        unit = np.where(deviation > 0, deviation, 1)
        errors = ((y - oof[responses])[:, known] / unit) ** 2
        holdouts = hold_out(
            squared[: len(sample), : len(sample)],
            folds[sample],
            None if groups is None else groups[sample],
            (y[:, sample] - mean) / unit,
        )
        for at, response in enumerate(responses):
            error = float(errors[at].mean())
            curve = fit_curve(holdouts[at], error)
            reliance = fit_reliance(table, known, errors[at], importances[response])
            ordinary = float(curve.at(distances).mean() + reliance.lost(table)[known].mean())
            variance = float(deviation[at, 0] ** 2)
            growths[response] = Growth(
                anchors, curve, reliance, ordinary, -0.75 * error, variance, far_limit(distances)
            )
    return [growths[response] for response in range(len(labels))]


def _choose_anchors(table: Location, measured: Mask, seed: int) -> tuple[Anchors, Ints]:
    """The anchors, and their rows in random order."""
    assert table.folds is not None
    landmarks = table.ground.rows
    chosen = measured[landmarks]
    others = np.setdiff1d(np.flatnonzero(measured), landmarks)
    own = np.random.default_rng(seed).permutation(others)[: max(_FEWEST_ANCHORS - int(chosen.sum()), 0)]
    return Anchors.of(chosen, table.points[own], table.folds[own]), np.append(landmarks[chosen], own)
