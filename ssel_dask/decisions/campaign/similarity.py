"""How closely two candidates' errors go together."""

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask, evenly_spaced
from ssel_dask.decisions.recipes import own_features, side_by_side
from ssel_dask.neighbours import UNIT, Space, distances_between, nearest_distances
from ssel_dask.stages.iteration.records import Result
from ssel_dask.store import Store

_MOST_MEASURED_ROWS, _MOST_AXES = 4_000, 256
_MOST_CORRELATION = 0.99
"""Even two samples of one recipe have errors of their own."""
_NEAR_COPY = 0.1
"""A near-copy's distance from a measured sample, as a share of the candidates' median distance."""


class Geometry:
    """Standardised features, each stretched by its importance to some responses."""

    def __init__(self, store: Store, responses: Ints) -> None:
        rows = np.unique(np.concatenate([store.inputs.training_records.column(r)[0] for r in responses]))
        rows = evenly_spaced(rows, _MOST_MEASURED_ROWS)
        measured = side_by_side(own_features(store, rows), len(rows))
        self.space = Space.of(measured, _MOST_AXES, _importances(store, responses) ** 2, margins=1.0)
        self.measured = self.space.points(measured)


class Similarity:
    """A model errs alike at two points that are close beside their distance from what it was fitted to.

    So errors correlate by a squared exponential kernel with that distance as its length scale. A sample that
    already exists is a find in its own right, and like no other.
    """

    def __init__(self, geometry: Geometry, points: Floats, exists: Mask) -> None:
        self._points, self._exists = points, exists
        self._lengths = nearest_distances(points, geometry.measured) + 1 / UNIT
        shown = np.exp(-np.square(self._lengths / (_NEAR_COPY * np.median(self._lengths))))
        self.novelty = np.where(exists, 1, 1 - shown)
        """The share of each candidate's error that no measured sample has shown."""

    def correlations(self, one: int) -> Floats:
        squares = distances_between(self._points, self._points[[one]])[:, 0] ** 2
        alike = _MOST_CORRELATION * np.exp(-squares / (self._lengths * self._lengths[one]))
        return np.where(self._exists | self._exists[one], 0, alike)


def _importances(store: Store, responses: Ints) -> Floats:
    """Even ones, if the responses' learners report none."""
    totals = [np.zeros(len(encoding.names)) for encoding in store.inputs.schema.encodings]
    for response in np.intersect1d(responses, store.fitted).tolist():
        for fit in store.iteration(0).result(response, Result).datasets:
            if fit.feature_importances is not None:
                totals[fit.dataset] += np.fmax(fit.feature_importances, 0)
    total = np.concatenate(totals)
    return total if total.any() else total + 1
